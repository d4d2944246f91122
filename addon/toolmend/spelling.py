"""When two names of a tool, or two keys, count as spellings of one."""

import re

_SEPARATORS = re.compile(r"[\s_.:/-]+")


def fold(name: str) -> str:
    """What is left of a name without its case and its separators."""
    return _SEPARATORS.sub("", name).casefold()

"""Function XML whose header has lost its start, so that only `edit>` or `function=edit>` is left of it.

Such a line is known for a header only when `<parameter=` follows it. Until then it has to wait, which no
fixed marker could arrange without holding back the first word of every line.
"""

import re
from itertools import repeat

from ..context import RequestContext

LONGEST = 160
_LAST_LINE = re.compile(r"\n(?P<lead>(?:function)?=|)(?P<name>[\w./:-]*+)(?P<end>>\r?\n?)?\Z")


def at_end_of(text: str, context: RequestContext) -> re.Match[str] | None:
    """The newline and the header that `text` ends with, or as much of such a header as has come."""
    line = _LAST_LINE.search(text)
    return line if line and _may_be_header(line, context) else None


def initials(context: RequestContext) -> set[str]:
    """The characters that such a header can start with."""
    return {"f", "=", *(name[0] for name in context.names if name)}


def _may_be_header(line: re.Match[str], context: RequestContext) -> bool:
    lead, name = line["lead"], line["name"]
    if line["end"]:
        return context.find(name) is not None
    if not name:
        return bool(lead)
    return (not lead and "function".startswith(name)) or any(map(str.startswith, context.names, repeat(name)))

"""Finds the offered tool that a call names. Only an exact match counts: there is no guessing."""

import re

from ..context import RequestContext, Tool

_WRAPPED = re.compile(r"\s*(?:(?:functions?|tools?|default_api)[./:])?([^\s<]+?)(?::\d+)?\s*(?:<[|｜].*)?", re.DOTALL)
_LONGEST = 512


def find_mangled(name: str, namespace: str, context: RequestContext) -> Tool | None:
    """The tool behind a prefix, a call counter or leaked tokens, or behind its own name said twice."""
    if len(name) > _LONGEST:
        return None
    unwrapped = _WRAPPED.fullmatch(name)
    unit = name[: (name + name).find(name, 1)]
    return context.find(unwrapped[1] if unwrapped else unit, namespace) or context.find(unit, namespace)

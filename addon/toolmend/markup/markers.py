r"""Regular expressions that can also answer "not yet", which `re` alone cannot.

From each spelling a second pattern is derived, in which the end of the text may stand in for any character:
`<ab>` gives `<(?:a|\Z)(?:b|\Z)(?:>|\Z)\Z`. That matches just the texts that stop partway through the marker.
One search tries both patterns, and an empty group at the end of the first tells which of them matched.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

_GROUP_NAME = re.compile(r"\(\?P<\w+>")
_SYNTAX = re.compile(
    r"""\(\?<![^)]*\)                             # A lookbehind, whole.
      | \(\?[:=] | \)(?:[?*+]|\{\d+,\d+\})?\+? | \|  # The start or the end of a group, or a bar.
      | (?P<atom>\\. | \[(?:\\.|[^\]\\])+\] | .)     # What matches one character,
        (?P<repeat>(?:[?*+]|\{\d+,\d+\})\+?)?      # and how often.
    """,
    re.VERBOSE | re.DOTALL,
)


@dataclass(slots=True)
class Token[Meaning]:
    kind: Meaning
    text: str
    start: int
    end: int
    groups: dict[str, str]

    def __getitem__(self, group: str) -> str:
        """What a named group of the spelling matched. Empty if it has no such group."""
        return self.groups.get(group, "")


class Markers[Meaning]:
    """A set of spellings, each with the kind of token that it makes. Where two match, the first wins.

    A spelling is a regular expression with no `|` outside a group, no unnamed capture, and no repeat that
    is unbounded or has a minimum above one. More text must not be able to lengthen a match, so it ends in
    a fixed character or a lookahead. It may look behind by two characters.
    """

    def __init__(self, *rows: tuple[Meaning, Iterable[str]]) -> None:
        self._rows = [(kind, re.compile(spelling)) for kind, spellings in rows for spelling in spellings]
        self._plain = [_GROUP_NAME.sub("(?:", spelling.pattern) for _, spelling in self._rows]
        _ALL.append(self)

    @cached_property
    def whole(self) -> re.Pattern[str]:
        """Each spelling ends in an empty group, so `lastindex` tells which has matched, if any."""
        return _any_of(f"{spelling}()" for spelling in self._plain)

    @cached_property
    def whole_or_begun(self) -> re.Pattern[str]:
        return _any_of(f"{spelling}()|{_begun(spelling)}" for spelling in self._plain)

    def token(self, match: re.Match[str], offset: int) -> Token[Meaning] | None:
        """The token that `match` found in text that starts at `offset`, or None if it has only begun."""
        if match.lastindex is None:
            return None
        kind, spelling = self._rows[match.lastindex - 1]
        start, end = match.span()
        detail = spelling.match(match.string, start) if spelling.groups else None
        return Token(kind, match[0], offset + start, offset + end, detail.groupdict("") if detail else {})


_ALL: list[Markers[Any]] = []


def compile_all() -> list[re.Pattern[str]]:
    """Compile now what is otherwise compiled on first use, which would stall a running proxy."""
    return [pattern for markers in _ALL for pattern in (markers.whole, markers.whole_or_begun)]


def marker(*spellings: str) -> Markers[None]:
    """Spellings that all mean the same."""
    return Markers((None, spellings))


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    """Neighbours that start alike are grouped, so that one comparison can rule them all out."""
    groups = groupby(patterns, key=lambda pattern: pattern[0])
    return re.compile("|".join(f"(?:{'|'.join(group)})" for _, group in groups))


def _begun(spelling: str) -> str:
    """A pattern for text that ends partway through `spelling`: the end may stand in for any character."""

    def or_end(part: re.Match[str]) -> str:
        # A literal first character is left alone, because it lets `re` skip ahead to it.
        fixed = part["atom"] is None or (part.start() == 0 and not part["repeat"])
        return part[0] if fixed else rf"(?:{part[0]}|\Z)"

    return _SYNTAX.sub(or_end, spelling.replace("(?=", "(?:")) + r"\Z"

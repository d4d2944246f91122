"""Whose fault it is."""

from collections.abc import Collection
from enum import Enum

from ..rules import Grade, Party, Rule


class Verdict(Enum):
    CLEAN = "clean"
    REPAIRED = "upstream, repaired"
    NOT_REPAIRED = "upstream, not repaired"
    PROXY = "proxy"

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Verdict.CLEAN: "The upstream's reply was valid, and the client got the same.",
    Verdict.REPAIRED: "The faults came from the upstream. What the client got is valid.",
    Verdict.NOT_REPAIRED: "A fault came from the upstream, and could not safely be repaired or was only observed.",
    Verdict.PROXY: "toolmend itself went wrong. Please report this, with the saved flow.",
}
_PARTIES = (Party.PROXY, Party.UPSTREAM, Party.REQUEST, Party.NOBODY)
_GRADES = (Grade.REPORT_ONLY, Grade.INTERPRETED, Grade.LOSSLESS)
_POSITIONS = {rule: position for position, rule in enumerate(Rule)}


def by_urgency(rules: Collection[Rule]) -> list[Rule]:
    """The catalogue runs from framing to meaning, so among equals the later rule comes first."""
    return sorted(
        rules, key=lambda rule: (_PARTIES.index(rule.value.party), _GRADES.index(rule.value.grade), -_POSITIONS[rule])
    )


def faults(rules: Collection[Rule]) -> list[Rule]:
    return [rule for rule in rules if rule.value.party is Party.UPSTREAM]


def verdict_of(rules: Collection[Rule], *, repaired: bool = True, unexplained: bool = False) -> Verdict:
    if unexplained or Rule.PROXY_ERROR in rules:
        return Verdict.PROXY
    if not (found := faults(rules)):
        return Verdict.CLEAN
    mended = repaired and all(rule.value.grade is not Grade.REPORT_ONLY for rule in found)
    return Verdict.REPAIRED if mended else Verdict.NOT_REPAIRED

"""Whose fault it is."""

from collections.abc import Collection
from enum import Enum

from ..rules import Grade, Party, Rule
from .record import Fate, Progress, Record


class Verdict(Enum):
    """From the best to the worst, and then what stands in place of a verdict."""

    CLEAN = "clean"
    REQUEST_REPAIRED = "request, repaired"
    REPAIRED = "upstream, repaired"
    REQUEST_REFUSED = "request, refused"
    NOT_REPAIRED = "upstream, not repaired"
    PROXY = "proxy"
    ARRIVING = "still arriving"
    ABANDONED = "abandoned by the client"

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]

    @property
    def badness(self) -> int:
        """0 for a clean turn, and less for one with no verdict."""
        return -1 if self in (Verdict.ARRIVING, Verdict.ABANDONED) else list(Verdict).index(self)

    @property
    def is_failure(self) -> bool:
        """Whether the client was left with a fault."""
        return self in (Verdict.REQUEST_REFUSED, Verdict.NOT_REPAIRED, Verdict.PROXY)


_MEANINGS = {
    Verdict.CLEAN: "The upstream's reply was valid, and the client got the same.",
    Verdict.REQUEST_REPAIRED: "The request had something that this server refuses or drops. It took a fixed one.",
    Verdict.REPAIRED: "The faults came from the upstream. What the client got is valid.",
    Verdict.REQUEST_REFUSED: "The server would not take the request: the two do not agree on it, or the key is bad.",
    Verdict.NOT_REPAIRED: "A fault came from the upstream, and could not safely be repaired.",
    Verdict.PROXY: "toolmend itself went wrong. Please report this, with the saved flow.",
    Verdict.ARRIVING: "The reply is still arriving, or was when it was saved, so there is no verdict.",
    Verdict.ABANDONED: "The client hung up before the reply ended, so there is no verdict.",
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


def verdict_of(record: Record, *, lingering: bool = False, unexplained: bool = False) -> Verdict:
    """The verdict by the findings, and by what an audit of the bytes found, if there was one."""
    if unexplained or Rule.PROXY_ERROR in record.rules:
        return Verdict.PROXY
    if record.progress is not Progress.FINISHED:
        return Verdict.ARRIVING if record.running else Verdict.ABANDONED
    last_used = record.continuation or record.sent
    if Rule.REQUEST_REFUSED in record.rules and last_used.status >= 300:
        return Verdict.REQUEST_REFUSED
    # A later try that was used cures the faults of those before it. One that was discarded changes nothing.
    standing = faults(last_used.rules)
    if any(rule.value.grade is Grade.REPORT_ONLY for rule in standing) or (standing and (lingering or record.observed)):
        return Verdict.NOT_REPAIRED
    used_rules = [rule for each in record.tries if each.fate is not Fate.DISCARDED for rule in each.rules]
    upstream_failed = bool(faults(used_rules) or record.continuation)
    was_refused = any(each.fate is Fate.REFUSED and not faults(each.rules) for each in record.tries)
    if any(rule.value.party is Party.REQUEST for rule in used_rules) and (was_refused or not upstream_failed):
        return Verdict.REQUEST_REPAIRED
    return Verdict.REPAIRED if upstream_failed else Verdict.CLEAN

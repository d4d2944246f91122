"""A turn in one line: what lists, labels and the overview need, at little cost."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ..rules import Party, Rule
from .record import Record
from .tries import Cost, cost_of, second_tries
from .verdict import Verdict, by_urgency, verdict_of

_NOTES = frozenset(str(rule) for rule in Rule if rule.value.party is Party.NOBODY)
_NAME_LENGTH = 80


@dataclass(frozen=True)
class Summary:
    verdict: Verdict
    rules: list[str] = field(default_factory=list)  # The most urgent first.
    server: str = ""
    model: str = ""
    called: list[str] = field(default_factory=list)  # The tool of each call that the client got.
    tries: int = 1
    seconds: float | None = None
    second_tries: int = 0
    second_tries_cost: Cost = field(default_factory=Cost)
    culprit: str = ""  # Behind a gateway, who is at fault.
    is_behind_gateway: bool = False

    @property
    def faults(self) -> list[str]:
        return [rule for rule in self.rules if rule not in _NOTES]


def summarize(record: Record, model: str, called: Sequence[str] = ()) -> Summary:
    """By the findings alone. A full report, which audits the bytes, may correct it."""
    changed_for_no_reason = not (record.findings or record.unfinished) and record.client != record.upstream
    asked_again = second_tries(record)
    return Summary(
        verdict_of(record, unexplained=changed_for_no_reason),
        [str(rule) for rule in by_urgency(record.rules)],
        server_of(record.url),
        model[:_NAME_LENGTH],
        [name[:_NAME_LENGTH] for name in called],
        len(record.tries),
        record.tries[-1].timing.ended,
        len(asked_again),
        sum((cost_of(record, attempt) for attempt in asked_again), Cost()),
        is_behind_gateway=record.is_behind_gateway,
    )


def server_of(url: str) -> str:
    """A capture has a file's name in place of a URL."""
    return urlsplit(url).netloc if url.startswith(("http://", "https://")) else url

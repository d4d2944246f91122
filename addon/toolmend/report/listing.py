"""The list under the overview: which turns it shows, and in what order."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from urllib.parse import urlencode

from .summary import Summary

PAGE_SIZE = 100
FAULTY = "any fault"


@dataclass(frozen=True)
class ListedTurn:
    summary: Summary
    link: str
    began: float | None = None  # As a timestamp.


ORDERS: dict[str, Callable[[ListedTurn], float]] = {
    "newest": lambda turn: -(turn.began or 0),
    "oldest": lambda turn: turn.began or 0,
    "worst": lambda turn: -turn.summary.verdict.badness,
    "slowest": lambda turn: -(turn.summary.seconds or 0),
    "most tries": lambda turn: -turn.summary.tries,
}


@dataclass(frozen=True)
class Query:
    """Each field is a parameter in the page's address. An empty one matches all."""

    verdict: str = ""
    server: str = ""
    model: str = ""
    rule: str = ""
    text: str = ""
    order: str = ""
    limit: int = PAGE_SIZE

    @classmethod
    def parse(cls, parameter: Callable[[str], str]) -> "Query":
        limit = parameter("limit")
        words = {name: parameter(name) for name in ("verdict", "server", "model", "rule", "text", "order")}
        return cls(**words, limit=int(limit) if limit.isdecimal() and len(limit) < 9 else PAGE_SIZE)

    def link(self, **changes: str | int) -> str:
        defaults = vars(Query())
        return "?" + urlencode({key: value for key, value in (vars(self) | changes).items() if value != defaults[key]})

    def select(self, turns: Iterable[ListedTurn]) -> list[ListedTurn]:
        newest_first = sorted((turn for turn in turns if self._matches(turn.summary)), key=ORDERS["newest"])
        return sorted(newest_first, key=ORDERS.get(self.order, ORDERS["newest"]))

    def _matches(self, turn: Summary) -> bool:
        words = " ".join([turn.server, turn.model, turn.culprit, *turn.rules, *turn.called]).casefold()
        return (
            self.verdict in ("", turn.verdict.value, FAULTY if turn.verdict.badness > 0 else "")
            and self.server in ("", turn.server)
            and self.model in ("", turn.model)
            and self.rule in ("", *turn.rules)
            and all(word in words for word in self.text.casefold().split())
        )

"""Many turns at a glance: which servers, models and rules are at fault, what was cured, and at what cost."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from . import wording
from .summary import Summary
from .tries import Cost
from .verdict import Verdict


@dataclass
class Group:
    """The turns that have one thing in common."""

    verdicts: Counter[Verdict] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)

    def add(self, turn: Summary) -> None:
        self.verdicts[turn.verdict] += 1
        self.faults.update(turn.faults)

    @property
    def turns(self) -> int:
        return self.verdicts.total()

    @property
    def failed(self) -> int:
        return sum(count for verdict, count in self.verdicts.items() if verdict.is_failure)

    @property
    def cured(self) -> int:
        return self.verdicts[Verdict.REPAIRED] + self.verdicts[Verdict.REQUEST_REPAIRED]


@dataclass(frozen=True)
class Overview:
    all: Group
    by_model: dict[tuple[str, str], Group]  # By server and model, the worst first.
    by_rule: dict[str, Group]  # Likewise.
    second_tries: int
    second_tries_cured: int
    second_tries_cost: Cost

    @property
    def second_tries_outcome(self) -> str:
        cost = wording.cost(self.second_tries_cost)
        return f"cured {wording.counted(self.second_tries_cured, 'turn')}{cost and f', for {cost}'}"


def overview_of(turns: Iterable[Summary]) -> Overview:
    everything, asked_again = Group(), Group()
    by_model: dict[tuple[str, str], Group] = {}
    by_rule: dict[str, Group] = {}
    second_tries, cost = 0, Cost()
    for turn in turns:
        everything.add(turn)
        by_model.setdefault((turn.server, turn.model), Group()).add(turn)
        for rule in turn.faults:
            by_rule.setdefault(rule, Group()).add(turn)
        if turn.second_tries:
            asked_again.add(turn)
            second_tries += turn.second_tries
            cost += turn.second_tries_cost
    return Overview(everything, _worst_first(by_model), _worst_first(by_rule), second_tries, asked_again.cured, cost)


def _worst_first[Key](groups: dict[Key, Group]) -> dict[Key, Group]:
    return dict(sorted(groups.items(), key=lambda item: (-item[1].failed, -item[1].cured, -item[1].turns)))

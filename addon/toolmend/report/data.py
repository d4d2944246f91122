"""The report as JSON."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import is_dataclass
from enum import Enum
from typing import Any

from ..rules import Rule
from .report import Report, RuleCount


def render(reports: Sequence[Report]) -> str:
    return json.dumps(_plain(list(reports)), indent=2) + "\n"


def _plain(value: Any) -> Any:
    if isinstance(value, RuleCount):
        entry = value.rule.value
        return _plain(vars(value) | {"grade": entry.grade, "problem": entry.problem, "action": entry.action})
    if isinstance(value, Report):  # The summary only repeats the rest.
        return _plain({key: child for key, child in vars(value).items() if key != "summary"})
    if isinstance(value, Enum):
        return str(value) if isinstance(value, Rule) else value.value
    if isinstance(value, Counter):
        return [{"rules": _plain(rules), "count": count} for rules, count in value.items()]
    if is_dataclass(value):
        return _plain(vars(value))
    if isinstance(value, dict):
        return {key: _plain(child) for key, child in value.items()}
    return [_plain(child) for child in value] if isinstance(value, list | tuple) else value

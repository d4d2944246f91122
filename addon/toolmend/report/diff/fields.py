"""Finds the fields in which two JSON values differ. The order of an object's keys does not count."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from ... import jsontext

_ABSENT = object()


@dataclass(frozen=True)
class FieldChange:
    path: str
    before: str | None  # As JSON. None if the field is absent.
    after: str | None


def compare(before: Any, after: Any, path: str = "") -> Iterator[FieldChange]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from compare(before.get(key, _ABSENT), after.get(key, _ABSENT), f"{path}.{key}" if path else key)
    elif isinstance(before, list) and isinstance(after, list):
        for position, old, new in _paired(before, after):
            yield from compare(old, new, f"{path}[{position}]")
    elif type(before) is not type(after) or (before != after and before == before):  # NaN is not itself.
        yield FieldChange(path, *(None if value is _ABSENT else jsontext.dumps(value) for value in (before, after)))


def _paired(before: list[Any], after: list[Any]) -> Iterator[tuple[int, Any, Any]]:
    """Pairs the items, so that one that was added or removed does not make all later ones differ."""
    if len(before) == len(after):
        yield from zip(range(len(before)), before, after, strict=True)
        return
    old_texts, new_texts = ([json.dumps(item, sort_keys=True) for item in items] for items in (before, after))
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_texts, new_texts).get_opcodes():
        if tag != "equal":
            pairs = zip_longest(before[old_start:old_end], after[new_start:new_end], fillvalue=_ABSENT)
            for offset, (old, new) in enumerate(pairs):
                yield (new_start if old is _ABSENT else old_start) + offset, old, new

"""Reads a finished call's arguments. The fragments are joined first; only if that fails is more tried."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import combinations, pairwise
from typing import Any

from ... import jsontext, limits
from ...jsontext import Json
from ...nearmiss import NearMiss, ValueMender, mended
from ...rules import Rule
from ...schema import Schema

_NOTHING = ("", "null", '""')
_SPACE = re.compile(r"\s*")
_FENCED = re.compile(r"\s*```(?:json)?\s*(\{.*\})\s*```\s*", re.DOTALL)
# No brace may follow a quote: in `{"a":"x = "}"}` the tail is the rest of a string with a bare quote in it.
_JUNK = re.compile(r"""(?![^"']*+["'].*?(?<!\{)\})(?:[\s"'`}\],;]|\{\}|</[^<>]{1,40}>|<[|｜][^<>]{1,40}>)*+""")


class ArgumentState(Enum):
    WHOLE = auto()
    CUT = auto()
    MISSING = auto()
    UNREADABLE = auto()


@dataclass
class ReadArguments:
    state: ArgumentState
    texts: list[str]  # More than one if they turned out to be several calls.
    rules: list[Rule] = field(default_factory=list)
    repairs: list[NearMiss] = field(default_factory=list)  # Those among the rules that have a detail to report.


class ArgumentReader:
    """Reads the arguments of one call. `certain` says that no other tool can have been meant."""

    def __init__(self, schema: Schema, allows: Callable[[Rule], bool], *, certain: bool) -> None:
        self._schema, self._allows, self._certain = schema, allows, certain
        self._rules: list[Rule] = []

    def read(self, fragments: Sequence[str]) -> ReadArguments:
        text = "".join(fragments)
        if text.strip() in _NOTHING:
            if self._schema.required or not self._apply(Rule.ARGUMENTS_EMPTY):
                return ReadArguments(ArgumentState.MISSING, [text])
            return ReadArguments(ArgumentState.WHOLE, ["{}"], self._rules)
        if (value := jsontext.object_in(text)) is not None:
            return self._fit_to_schema([(text, value)])
        for read in (self._read_values, self._read_snapshots):
            self._rules = []
            if texts := read(fragments):
                return self._fit_to_schema([(one, jsontext.loads(one)) for one in texts])
        return ReadArguments(ArgumentState.CUT if _is_cut(text) else ArgumentState.UNREADABLE, [text])

    def _apply(self, rule: Rule) -> bool:
        if not self._allows(rule):
            return False
        self._rules.append(rule)
        return True

    def _read_snapshots(self, fragments: Sequence[str]) -> list[str]:
        """Every piece extends the last, or a final piece restates all that came before it."""
        pieces = [fragment for fragment in fragments if fragment]
        if len(pieces) < 2:
            return []
        growing = all(later.startswith(earlier) for earlier, later in pairwise(pieces))
        if not growing and not pieces[-1].startswith("".join(pieces[:-1])):
            return []
        texts = self._read_values(pieces[-1:])
        return texts if texts and self._apply(Rule.ARGUMENTS_CUMULATIVE) else []

    def _read_values(self, fragments: Sequence[str]) -> list[str]:
        """Read the text as closed objects one after another, then a tail that holds nothing."""
        text = "".join(fragments).strip()
        if fenced := _FENCED.fullmatch(text):
            text = fenced[1]
            self._rules.append(Rule.ARGUMENTS_INVALID_JSON)
        objects: list[str] = []
        if text.startswith('""'):  # Another spelling of a placeholder.
            text = "{}" + text[2:]
        at = 0
        while at < len(text) and not (objects and text[at] != "{" and _JUNK.fullmatch(text, at)):
            limits.check_calls(len(objects) + 1)
            end = jsontext.value_end(text, at) if text[at] in '{"' else None
            if end is None or (one := self._as_object(text[at:end])) is None:
                return []
            objects.append(one)
            at = jsontext.skip(_SPACE, text, end)
        if at < len(text) and not self._apply(Rule.ARGUMENTS_TRAILING_JUNK):
            return []
        return self._choose(objects) if len(objects) > 1 else objects

    def _as_object(self, text: str) -> str | None:
        while True:
            try:
                value = jsontext.loads(text)
            except ValueError:
                return self._respell(text)
            if not isinstance(value, str):
                return text if isinstance(value, dict) else None
            text = value
            self._rules.append(Rule.ARGUMENTS_DOUBLE_ENCODED)

    def _respell(self, text: str) -> str | None:
        try:
            escaped = jsontext.mend_escapes(text)
        except ValueError:
            return None
        respelt = jsontext.mend(escaped)
        if jsontext.object_in(respelt) is None or (escaped != text and not self._apply(Rule.ESCAPE_INVALID)):
            return None
        if respelt != escaped:
            self._rules.append(Rule.ARGUMENTS_INVALID_JSON)
        return respelt

    def _choose(self, texts: list[str]) -> list[str]:
        """Decide what several objects under one header mean."""
        read = [(text, jsontext.loads(text)) for text in texts]
        filled = [(text, value) for text, value in read if value] or read[:1]
        blank_rule = Rule.ARGUMENTS_TRAILING_JUNK if read[0][1] else Rule.ARGUMENTS_PLACEHOLDER
        if len(filled) < len(read) and not self._apply(blank_rule):
            return []
        first, values = filled[0][0], [value for _, value in filled]
        if len(values) == 1:
            return [first]
        if all(jsontext.same(value, values[0]) for value in values):
            return [first] if self._apply(Rule.CALL_RESENT) else []
        separate = (
            self._certain
            and all(self._schema.fits(mended(value, self._schema)) for value in values)
            and all(_contradict(one, other) for one, other in combinations(values, 2))
        )
        return [text for text, _ in filled] if separate and self._apply(Rule.ARGUMENTS_CONCATENATED) else []

    def _fit_to_schema(self, objects: Sequence[tuple[str, Json]]) -> ReadArguments:
        mender = ValueMender(self._allows)
        texts = [mender.mend(text, value, self._schema) for text, value in objects]
        repairs = list(dict.fromkeys(mender.repairs))
        rules = [*self._rules, *dict.fromkeys(repair.rule for repair in repairs)]
        return ReadArguments(ArgumentState.WHOLE, texts, rules, [repair for repair in repairs if repair.detail])


def _contradict(one: Json, other: Json) -> bool:
    """Whether the two can be neither merged nor read as an earlier and a later state of one call."""
    return any(not _could_grow(one[key], other[key]) for key in one.keys() & other.keys())


def _could_grow(earlier: Any, later: Any) -> bool:
    if isinstance(earlier, str) and isinstance(later, str):
        return later.startswith(earlier)
    return jsontext.same(earlier, later)


def _is_cut(text: str) -> bool:
    at = jsontext.skip(_SPACE, text, 0)
    while text.startswith(("{", "[", '"'), at):
        if (end := jsontext.value_end(text, at)) is None:
            return True
        at = jsontext.skip(_SPACE, text, end)
    return False

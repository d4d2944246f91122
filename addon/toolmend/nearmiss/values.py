"""Brings valid JSON closer to its schema, at any depth.

The work is done on the text, and only what changes is spliced in. So `1.10` keeps its spelling, and the
part of a live call that a client already holds stays a prefix of the repaired whole.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .. import jsontext
from ..jsontext import Json
from ..rules import Rule
from ..schema import Schema
from .keys import renames

# `a, b` may be a list itself, and so may the words of a command.
_ONE_ITEM = re.compile(r"[^\s,\[{][^\s,]*")


@dataclass(frozen=True, slots=True)
class NearMiss:
    """One that was repaired."""

    rule: Rule
    detail: str = ""


class ValueMender:
    """`allows` is asked before each repair. Those that were made collect in `repairs`."""

    def __init__(self, allows: Callable[[Rule], bool] = lambda _: True) -> None:
        self.repairs: list[NearMiss] = []
        self._allows = allows

    def mend(self, text: str, value: Any, schema: Schema, path: str = "") -> str:
        """Repair `text`, which spells `value`."""
        if schema.node is None:
            return text
        if isinstance(value, dict) and "object" in schema.types:
            return self._mend_members(text, value, schema, path)
        if isinstance(value, list):
            return self._mend_items(text, schema, path)
        if isinstance(value, str | float) and (typed := schema.retype(value)) is not value:
            rule = Rule.INTEGER_AS_FLOAT if isinstance(value, float) else Rule.ARGUMENTS_SCHEMA_TYPE
            return jsontext.dumps(typed) if self._apply(rule) else text
        if path and "array" in schema.types and not schema.admits_type_of(value):
            return self._put_in_list(text, value, schema, path)
        return text

    def _mend_members(self, text: str, value: Json, schema: Schema, path: str) -> str:
        new_keys = renames(value, schema)
        members = list(jsontext.members(text))
        kept: list[str] = []
        end = 0
        for member in members:
            # What leads up to the first member holds the brace, and what leads up to any other holds a comma.
            lead = text[end : member.key_start] if kept else text[: members[0].key_start]
            end = member.end
            key, key_text = member.key, text[member.key_start : member.key_end]
            if key in new_keys and self._apply(Rule.KEY_NEAR_MISS, f"`{key}` became `{new_keys[key]}`."):
                key, key_text = new_keys[key], jsontext.dumps(new_keys[key])
            inner = f"{path}.{key}" if path else key
            if _is_needless_null(member.value, key, schema) and self._apply(
                Rule.NULL_FOR_OPTIONAL, f"`{inner}` was left out."
            ):
                continue
            spelling = self.mend(text[member.start : end], member.value, schema.member(key), inner)
            kept.append(lead + key_text + text[member.key_end : member.start] + spelling)
        return "{}" if members and not kept else "".join(kept) + text[end:]

    def _mend_items(self, text: str, schema: Schema, path: str) -> str:
        parts, at = [], 0
        for position, (item, start, end) in enumerate(jsontext.items(text)):
            parts += [text[at:start], self.mend(text[start:end], item, schema.item(position), f"{path}[{position}]")]
            at = end
        return "".join(parts) + text[at:]

    def _put_in_list(self, text: str, value: Any, schema: Schema, path: str) -> str:
        may_be_several = isinstance(value, str) and not _ONE_ITEM.fullmatch(value)
        if value is None or value == {} or may_be_several:
            return text
        trial = ValueMender(self._allows)  # Its repairs count only if the item then fits.
        listed = f"[{trial.mend(text, value, schema.item())}]"
        if not (schema.fits(jsontext.loads(listed)) and self._apply(Rule.ITEM_FOR_LIST, f"`{path}` became a list.")):
            return text
        self.repairs += trial.repairs
        return listed

    def _apply(self, rule: Rule, detail: str = "") -> bool:
        if not self._allows(rule):
            return False
        self.repairs.append(NearMiss(rule, detail))
        return True


def _is_needless_null(value: Any, key: str, schema: Schema) -> bool:
    is_optional = key in schema.keys and key not in schema.required
    return value is None and is_optional and "null" not in schema.member(key).types


def mended(arguments: Json, schema: Schema) -> Json:
    """What the arguments would be after every repair."""
    text = jsontext.dumps(arguments)
    repaired = ValueMender().mend(text, arguments, schema)
    return arguments if repaired == text else jsontext.as_object(jsontext.loads(repaired))


def is_settled(members: Json, opening_key: str, schema: Schema) -> bool:
    """Whether no repair can change these whole members, or the string that has just opened under `opening_key`.

    An undeclared key is never settled: whether it is renamed, or wraps a call, depends on the keys to come.
    """
    if schema.keys and not schema.keys >= {*members, opening_key}:
        return False
    return "string" in schema.member(opening_key).types and mended(members, schema) is members

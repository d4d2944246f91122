"""Rewrites each schema inside a JSON Schema. Only schema positions count: a property may itself be called `type`."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from .... import jsontext
from ....jsontext import Json, as_object, as_objects, as_text
from ....limits import SCHEMA_DEPTH

type Step = Callable[[Json], Json]  # Returns the very same object if it has nothing to change.

UNIONS = ("anyOf", "oneOf")
DEFINITIONS = ("$defs", "definitions")
MAPS = ("properties", "patternProperties", "dependentSchemas", *DEFINITIONS)
LISTS = (*UNIONS, "allOf", "prefixItems")
_SINGLES = ("items", "additionalProperties", "additionalItems", "unevaluatedProperties", "propertyNames", "contains")
_CONDITIONS = ("not", "if", "then", "else")
_NESTING = frozenset((*MAPS, *LISTS, *_SINGLES, *_CONDITIONS))
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_GROWTH, _ALLOWANCE = 8, 8192  # Inlining may make a schema this many times as large, plus this many characters.


def rewrite(schema: Json, step: Step, depth: int = SCHEMA_DEPTH) -> Json:
    """Apply `step` from the leaves up, and copy only what it changes.

    A looser part does not always make a looser whole: two branches of a `oneOf` may come to overlap, and `not` and
    `if` turn the sense round. So when their parts change, the first becomes `anyOf` and the others go.
    """
    if depth == 0:
        return schema
    if _NESTING.isdisjoint(schema):
        return step(schema)

    def visit(value: Any) -> Any:
        if isinstance(value, list):
            members = [rewrite(member, step, depth - 1) if isinstance(member, dict) else member for member in value]
            return value if members == value else members
        return rewrite(value, step, depth - 1) if isinstance(value, dict) else value

    changed = {}
    for key, value in schema.items():
        if key in MAPS and isinstance(value, dict):
            if (members := {name: visit(member) for name, member in value.items()}) != value:
                changed[key] = members
        elif key in _NESTING and (new := visit(value)) is not value:
            changed[key] = new
    result = schema | changed if changed else schema
    if "oneOf" in changed:
        result = one_of_to_any_of(result)
    if "not" in changed:
        result = without(result, "not")
    if "if" in changed:
        result = without(result, "if", "then", "else")
    return step(result)


def loosen(root: Json, step: Step) -> Json:
    """`rewrite` for a whole schema. A `oneOf`, `not` or `if` may depend on a definition that has changed."""
    result = rewrite(root, step)
    if all(result.get(key) is root.get(key) for key in DEFINITIONS):
        return result
    return rewrite(result, lambda schema: one_of_to_any_of(without(schema, *_CONDITIONS)))


def without(schema: Json, *keys: str) -> Json:
    return schema if schema.keys().isdisjoint(keys) else {key: schema[key] for key in schema if key not in keys}


def described(schema: Json, *keys: str) -> Json:
    """Move keywords into the description, as plain words, where the model still reads them."""
    notes = [f"{_WORD_START.sub(' ', key).lower()}: {jsontext.dumps(schema[key])}" for key in keys if key in schema]
    if not notes:
        return schema
    return without(schema, *keys) | {
        "description": f"{as_text(schema.get('description'))} ({', '.join(notes)})".strip()
    }


def one_of_to_any_of(schema: Json) -> Json:
    if "oneOf" not in schema:
        return schema
    return described(schema, "oneOf") if "anyOf" in schema else without(schema, "oneOf") | {"anyOf": schema["oneOf"]}


def inline_references(root: Json) -> Json:
    """A reference that dangles, leads back to itself or is past the size allowed becomes "anything"."""
    room: int | None = None
    followed = ["#"]

    def inline(schema: Json) -> Json:
        nonlocal room
        if "$ref" not in schema:
            return schema
        reference, siblings = as_text(schema["$ref"]), without(schema, "$ref")
        room = _GROWTH * len(jsontext.dumps(root)) + _ALLOWANCE if room is None else room
        if reference in followed or len(followed) > SCHEMA_DEPTH // 4 or room < 0:
            return siblings
        target = _resolve(root, reference)
        room -= len(jsontext.dumps(target))
        followed.append(reference)
        target = rewrite(without(target, *DEFINITIONS), inline)
        followed.pop()
        return intersection([target, siblings]) if siblings else target

    return rewrite(without(root, *DEFINITIONS), inline)


def _resolve(root: Json, reference: str) -> Json:
    target: Any = root if reference.startswith("#/") else None
    for step in unquote(reference).split("/")[1:]:
        try:
            target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            return {}
    return as_object(target)


def intersection(schemas: list[Json]) -> Json:
    """One schema that takes at least what all of these take. Where they disagree, the last is kept."""
    merged: Json = {}
    for schema in schemas:
        merged |= schema
    if len(with_properties := [schema for schema in schemas if "properties" in schema]) > 1:
        members = (as_object(schema["properties"]).items() for schema in with_properties)
        merged["properties"] = {name: member for pairs in members for name, member in pairs}
        merged = without(merged, "additionalProperties", "unevaluatedProperties")
    if names := dict.fromkeys(name for schema in schemas for name in required_by(schema)):
        merged["required"] = list(names)
    return merged


def union(branches: list[Json]) -> Json:
    """One object with the properties of every branch, which requires only what all of them require."""
    spellings: dict[str, dict[str, Any]] = {}
    for branch in branches:
        for name, member in as_object(branch.get("properties")).items():
            spellings.setdefault(name, {})[jsontext.dumps(member)] = member
    choices = {name: list(members.values()) for name, members in spellings.items()}
    properties = {name: members[0] if len(members) == 1 else {"anyOf": members} for name, members in choices.items()}
    demands = [set(required_by(branch)) for branch in branches]
    required = [name for name in required_by(branches[0]) if all(name in demand for demand in demands)]
    return {"properties": properties} | ({"required": required} if required else {})


def flattened(schema: Json, depth: int = SCHEMA_DEPTH) -> Json:
    """The schema of an object, with no combinator at its top."""
    parts = [without(schema, "allOf", *UNIONS)]
    for key in ("allOf", *UNIONS) if depth else ():
        if branches := [flattened(branch, depth - 1) for branch in as_objects(schema.get(key))]:
            parts = (branches if key == "allOf" else [union(branches)]) + parts
    return intersection(parts)


def required_by(schema: Json) -> list[str]:
    required = schema.get("required")
    return [name for name in required if isinstance(name, str)] if isinstance(required, list) else []

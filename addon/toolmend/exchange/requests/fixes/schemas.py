"""Loosens the schemas of tools. What a constraint said moves to the description."""

import re
from collections.abc import Callable
from functools import partial, wraps

from ....jsontext import Json, as_object, as_objects
from ..draft import Draft
from ..layouts import NO_PARAMETERS
from ..refusal import RefusalText
from . import subschemas
from .subschemas import DEFINITIONS, LISTS, MAPS, UNIONS, Step, described, required_by, without

_LARGE_BOUND = 2000  # From here up, a grammar that spells out the repetition is refused.
_BOUNDS = ("minLength", "maxLength", "minItems", "maxItems")
_ESSENTIAL = frozenset({"type", "properties", "items", "required", "description"})
_UNREAD = frozenset({"$schema", "$id", "$comment", "$anchor", "title", "additionalProperties"})  # Nothing to describe.
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_ANY_TYPE = ["string", "number", "boolean", "object", "array", "null"]
_KEYWORDS_OF = {
    "object": ("properties", "required", "additionalProperties"),
    "array": ("items", "prefixItems", "minItems", "maxItems", "uniqueItems"),
    "string": ("pattern", "format", "minLength", "maxLength"),
}
# Without the first keyword, the others would apply to more than they did, or to nothing.
_DEPENDENTS = {
    "patternProperties": ("additionalProperties",),
    "if": ("then", "else"),
    "contains": ("minContains", "maxContains"),
}


def _at_roots(step: Step) -> Callable[[Draft], None]:
    """Make a fix of a change to a tool's whole schema."""

    @wraps(step)
    def change(draft: Draft) -> None:
        key = draft.layout.schema
        for definition in draft.definitions():
            if isinstance(schema := definition.value.get(key), dict):
                definition.set(key, step(schema))

    return change


def _everywhere(step: Step) -> Callable[[Draft], None]:
    """Make a fix of a change to each schema inside a tool's."""
    return wraps(step)(_at_roots(partial(subschemas.loosen, step=step)))


inline_references = _at_roots(subschemas.inline_references)


def named_keywords(refusal: RefusalText, draft: Draft) -> set[str]:
    path_steps = {key for key in LISTS if re.search(rf"{key.lower()}\W{{1,4}}\d", refusal.text)}
    return set(filter(refusal.names, _optional_keywords(draft) - path_steps))


def remove_all_constraints(draft: Draft) -> None:
    """For a server that does not say which one it refuses."""
    remove_keywords(draft, *_optional_keywords(draft) - {"enum", "anyOf"})


def _optional_keywords(draft: Draft) -> set[str]:
    keywords: set[str] = set()

    def collect(schema: Json) -> Json:
        keywords.update(schema)
        return schema

    _everywhere(collect)(draft)
    return keywords - _ESSENTIAL


def remove_keywords(draft: Draft, *keywords: str) -> None:
    refused = frozenset(keywords)

    def step(schema: Json) -> Json:
        while present := [key for key in schema if key in refused]:
            schema = _without_keyword(schema, present[0], refused)
        return schema

    if not refused.isdisjoint(("$ref", *DEFINITIONS)):
        inline_references(draft)
    _everywhere(step)(draft)


def _without_keyword(schema: Json, key: str, refused: frozenset[str]) -> Json:
    """Say the same in other keywords, if there are any that the server takes."""
    if key == "const" and "enum" not in refused:
        kind = {"type": _JSON_TYPES[type(schema[key])]} if isinstance(schema[key], str | bool) else {}
        return kind | without(schema, key) | {"enum": [schema[key]]}
    if key == "oneOf" and "anyOf" not in refused:
        return subschemas.one_of_to_any_of(schema)
    if key == "allOf":
        return subschemas.intersection([*as_objects(schema[key]), without(schema, key)])
    if key in UNIONS and (branches := [each for each in as_objects(schema[key]) if each.get("type") != "null"]):
        if all("properties" in branch for branch in branches):
            kind = {"type": "object"} if all(branch.get("type") == "object" for branch in branches) else {}
            return kind | subschemas.intersection([subschemas.union(branches), without(schema, key)])
        if len(branches) == 1:
            return subschemas.intersection([branches[0], without(schema, key)])
    if key == "prefixItems":
        return described(schema, key, "items") | {"items": {}}
    return without(schema, key) if key in _UNREAD else described(schema, key, *_DEPENDENTS.get(key, ()))


def spell_out_indirections(draft: Draft) -> None:
    """Some servers show the model an empty schema in place of these."""
    remove_keywords(draft, "$ref", "oneOf", "allOf", "const")


@_everywhere
def remove_grammar_constraints(schema: Json) -> Json:
    large = [key for key in _BOUNDS if isinstance(schema.get(key), int | float) and schema[key] >= _LARGE_BOUND]
    return described(schema, "pattern", *large)


@_everywhere
def remove_odd_enums(schema: Json) -> Json:
    """To turn numbers into strings would change the arguments, so the list goes."""
    values = schema.get("enum")
    is_odd = isinstance(values, list) and not all(value and isinstance(value, str) for value in values)
    return described(schema, "enum") if is_odd else schema


@_everywhere
def remove_enums_with_slashes(schema: Json) -> Json:
    values = schema.get("enum")
    return described(schema, "enum") if isinstance(values, list) and "/" in str(values) else schema


@_everywhere
def replace_non_schemas(schema: Json) -> Json:
    """`true`, or a mere string, where a schema belongs."""
    changed: Json = {}
    for key, value in schema.items():
        if key in MAPS and isinstance(value, dict):
            changed[key] = {name: as_object(member) for name, member in value.items()}
        elif key in (*LISTS, "items") and isinstance(value, list):
            changed[key] = list(map(as_object, value))
        elif key in (*MAPS, "items"):
            changed[key] = as_object(value)
    return schema if all(schema[key] == value for key, value in changed.items()) else schema | changed


@_everywhere
def split_type_lists(schema: Json) -> Json:
    kinds = schema.get("type")
    if not isinstance(kinds, list):
        return schema
    if len(kinds) == 1:
        return schema | {"type": kinds[0]}
    if "anyOf" in schema:
        return without(schema, "type")
    owned = [[key for key in _KEYWORDS_OF.get(str(kind), ()) if key in schema] for kind in kinds]
    branches = [{"type": kind} | {key: schema[key] for key in keys} for kind, keys in zip(kinds, owned, strict=True)]
    return without(schema, "type", *(key for keys in owned for key in keys)) | {"anyOf": branches}


@_everywhere
def push_types_down(schema: Json) -> Json:
    if "type" not in schema or not as_objects(schema.get("anyOf")):
        return schema
    branches = [{"type": schema["type"]} | branch for branch in as_objects(schema["anyOf"])]
    branches = [without(branch, "type") if "anyOf" in branch or "$ref" in branch else branch for branch in branches]
    return without(schema, "type") | {"anyOf": branches}


@_everywhere
def infer_types(schema: Json) -> Json:
    if schema.get("items") == {"type": _ANY_TYPE}:  # That has an array in it, whose items would need a type in turn.
        schema = schema | {"items": {}}
    if not schema.keys().isdisjoint(("type", "$ref", "allOf", *UNIONS)):
        return schema
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    kinds = [_JSON_TYPES.get(type(value), "null") for value in values] if isinstance(values, list) else []
    kinds = list(dict.fromkeys(kinds)) or [kind for kind, keys in _KEYWORDS_OF.items() if schema.keys() & keys]
    return schema | {"type": kinds[0] if len(kinds) == 1 else kinds or _ANY_TYPE}


@_everywhere
def respell_tuples(schema: Json) -> Json:
    if not isinstance(schema.get("items"), list):
        return schema
    return without(schema, "additionalItems") | {"prefixItems": schema["items"], "items": {}}


@_everywhere
def add_items(schema: Json) -> Json:
    return schema | {"items": {}} if _has_type(schema, "array") and schema.get("items") is None else schema


@_everywhere
def add_properties(schema: Json) -> Json:
    return schema | {"properties": {}} if _has_type(schema, "object") and schema.get("properties") is None else schema


def remove_empty_objects(draft: Draft) -> None:
    def step(schema: Json) -> Json:
        is_empty = schema.get("type") == "object" and not schema.get("properties")
        return described(without(schema, "properties", "required"), "type") if is_empty else schema

    key = draft.layout.schema
    for definition in draft.definitions():
        if (schema := definition.child(key)) and schema.value.keys().isdisjoint(("$ref", *LISTS)):
            if schema.value.get("properties"):
                definition.set(key, subschemas.loosen(schema.value, step))
            elif key == "parameters":  # Messages demands a schema.
                definition.remove(key)


@_at_roots
def respell_required(root: Json) -> Json:
    """The first drafts of JSON Schema said `required: true` in the property itself."""
    lifted = subschemas.rewrite(root, _lift_required)
    return subschemas.rewrite(lifted, lambda each: each if _has_required_list(each) else without(each, "required"))


def _lift_required(schema: Json) -> Json:
    properties = as_object(schema.get("properties")).items()
    names = [name for name, member in properties if as_object(member).get("required") is True]
    return schema | {"required": list(dict.fromkeys(required_by(schema) + names))} if names else schema


@_everywhere
def prune_required(schema: Json) -> Json:
    known = [name for name in required_by(schema) if name in as_object(schema.get("properties"))]
    if len(known) == len(required_by(schema)):
        return schema
    return schema | {"required": known} if known else without(schema, "required")


@_everywhere
def add_required(schema: Json) -> Json:
    return schema | {"required": []} if _has_type(schema, "object") and "required" not in schema else schema


def make_roots_objects(draft: Draft) -> None:
    """Merely to delete a union at the root could lose every parameter."""
    key = draft.layout.schema
    for tool in draft.tools():
        if tool.text("type") not in ("function", "") and key not in tool.value:
            continue
        definition = draft.layout.inner(tool)
        schema = as_object(definition.value.get(key))
        if not schema.keys().isdisjoint(("$ref", "allOf", *UNIONS)):
            schema = subschemas.flattened(subschemas.inline_references(schema))
        schema = described(schema, "enum", "not")
        if schema.get("type") != "object":
            schema = NO_PARAMETERS | schema | {"type": "object"}
        definition.set(key, schema)


def _has_type(schema: Json, kind: str) -> bool:
    kinds = schema.get("type")
    return kind in kinds if isinstance(kinds, list) else kinds == kind


def _has_required_list(schema: Json) -> bool:
    """An absent one counts as empty."""
    return isinstance(schema.get("required", []), list)

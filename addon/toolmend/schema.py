"""What a tool's JSON Schema says about types. Native and recovered calls are both typed here."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from . import jsontext, limits
from .jsontext import Json, as_object
from .spelling import fold

type Types = frozenset[str]

ANY: Types = frozenset({"string", "integer", "number", "boolean", "null", "array", "object"})
_TYPE_NAMES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
    list: "array",
    dict: "object",
}
_MAX_SHAPES = 256  # Nested unions multiply; past this many alternatives a value gets no typing.
_EXACT_FLOATS = 2**53
_UNREADABLE = object()


class _TooComplexError(Exception):
    pass


@dataclass(eq=False)
class Schema:
    """A view of one schema node. Whatever cannot be read admits anything, and so gets no typing."""

    node: Any = None
    root: Any = None
    _children: dict[str | int, "Schema"] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, document: Any) -> "Schema":
        return cls(document, document)

    @cached_property
    def types(self) -> Types:
        """The JSON types admitted. "number" brings "integer" with it."""
        return frozenset().union(*map(_common_types, self._shapes)) or ANY

    @cached_property
    def keys(self) -> frozenset[str]:
        """The declared property names."""
        return frozenset(key for shape in self._shapes for n in shape for key in as_object(n.get("properties")))

    @cached_property
    def folded_keys(self) -> dict[str, list[str]]:
        """The declared names, by what is left of them without case and separators."""
        folded: dict[str, list[str]] = {}
        for key in self.keys:
            folded.setdefault(fold(key), []).append(key)
        return folded

    @cached_property
    def invites_other_keys(self) -> bool:
        """Whether it says outright that undeclared keys may be given, as opposed to saying nothing."""
        nodes = (node for shape in self._shapes for node in shape)
        return any(
            node.get("additionalProperties", False) is not False or "patternProperties" in node for node in nodes
        )

    @cached_property
    def required(self) -> frozenset[str]:
        """The properties that every alternative requires."""
        return frozenset.intersection(*map(_required, self._shapes))

    def member(self, key: str) -> "Schema":
        return self._child(key, "object")

    def item(self, position: int = 0) -> "Schema":
        return self._child(min(position, self._tuple_length), "array")

    def fits(self, value: Any) -> bool:
        """Whether the types, enums, required keys and closed key sets agree with `value`."""
        if not self.admits(value):
            return False
        if isinstance(value, dict):
            return all(self.member(key).fits(child) for key, child in value.items())
        if isinstance(value, list):
            return all(self.item(position).fits(child) for position, child in enumerate(value))
        return True

    def admits(self, value: Any) -> bool:
        """Like `fits`, but without looking at what is inside `value`'s members or items."""
        return any(_shape_admits(shape, value) for shape in self._shapes)

    def admits_type_of(self, value: Any) -> bool:
        return type_of(value) in self.types

    def read(self, raw: str) -> Any:
        """The value that unquoted text stands for, in a dialect that writes strings and numbers alike."""
        if self.types == {"string"} or (value := _decode(raw, python=self.types != ANY)) is _UNREADABLE:
            return raw
        if "string" not in self.types:
            return self.retype(value)
        if isinstance(value, str) or not self.admits_type_of(value):
            return raw
        if type(value) in (int, float) and jsontext.dumps(value) != raw.strip():
            return raw  # As a number, the version `3.10` would be 3.1.
        return self.retype(value)

    def retype(self, value: Any) -> Any:
        """Decode strings where the schema forbids one and the result fits. Returns `value` itself if none."""
        if isinstance(value, str):
            if "string" in self.types or (decoded := _decode(value, python=True)) is _UNREADABLE:
                return value
            decoded = self.retype(decoded)
            return decoded if self.fits(decoded) else value
        if isinstance(value, float):
            whole = value.is_integer() and abs(value) < _EXACT_FLOATS
            return int(value) if whole and "integer" in self.types and "number" not in self.types else value
        if self.node is None:
            return value
        if isinstance(value, dict):
            members = {key: self.member(key).retype(child) for key, child in value.items()}
            return value if _identical(members.values(), value.values()) else members
        if isinstance(value, list):
            items = [self.item(position).retype(child) for position, child in enumerate(value)]
            return value if _identical(items, value) else items
        return value

    @cached_property
    def _tuple_length(self) -> int:
        return max((len(_tuple_items(node)) for shape in self._shapes for node in shape), default=0)

    @cached_property
    def _shapes(self) -> list[list[Json]]:
        """The schema as alternatives, each a list of plain nodes that must all hold."""
        try:
            return self._expand(self.node, 0, iter(range(16 * _MAX_SHAPES)))
        except _TooComplexError:
            return [[]]

    def _expand(self, node: Any, depth: int, budget: Any) -> list[list[Json]]:
        if depth > limits.SCHEMA_DEPTH or next(budget, None) is None:
            raise _TooComplexError
        if not isinstance(node, dict):
            return [[]]
        groups = [[part] for part in _listed(node.get("allOf"))]
        groups += [options for key in ("anyOf", "oneOf") if (options := _listed(node.get(key)))]
        if "$ref" in node:
            groups.append([self._resolve(node["$ref"])])
        shapes = [[node]]
        for group in groups:
            options = [shape for option in group for shape in self._expand(option, depth + 1, budget)]
            if len(shapes) * len(options) > _MAX_SHAPES:
                raise _TooComplexError
            shapes = [shape + option for shape in shapes for option in options]
        if node.get("nullable") is True:
            shapes.append([{"type": "null"}])
        return shapes

    def _resolve(self, reference: Any) -> Any:
        """Follow a JSON pointer within this document. A remote reference is never fetched."""
        if not isinstance(reference, str) or reference.split("/")[0] != "#":
            return None
        node = self.root
        for step in reference.split("/")[1:]:
            children = {str(n): child for n, child in enumerate(node)} if isinstance(node, list) else node
            node = as_object(children).get(unquote(step).replace("~1", "/").replace("~0", "~"))
        return node

    def _child(self, step: str | int, container: str) -> "Schema":
        if step not in self._children:
            shapes = [shape for shape in self._shapes if container in _common_types(shape)]
            options = [[child for node in shape if (child := _step_into(node, step))] for shape in shapes]
            node = {"anyOf": [{"allOf": parts} for parts in options]} if any(options) else None
            self._children[step] = Schema(node, self.root)
        return self._children[step]


def _step_into(node: Json, step: str | int) -> Any:
    if isinstance(step, int):
        leading = _tuple_items(node)
        return leading[step] if step < len(leading) else as_object(node.get("items"))
    properties = as_object(node.get("properties"))
    if step in properties or "patternProperties" in node:
        return properties.get(step)
    return as_object(node.get("additionalProperties"))


def _tuple_items(node: Json) -> list[Any]:
    return _listed(node.get("prefixItems")) or _listed(node.get("items"))


def _common_types(shape: list[Json]) -> Types:
    return ANY.intersection(*map(_own_types, shape))


def _own_types(node: Json) -> Types:
    declared = node.get("type")
    names = {name.lower() for name in _listed(declared) or [declared] if isinstance(name, str)}
    if not names or not names <= ANY:
        names = set(map(type_of, _choices(node))) or set(ANY)
    return frozenset(names | {"integer"} if "number" in names else names)


def _shape_admits(shape: list[Json], value: Any) -> bool:
    if type_of(value) not in _common_types(shape):
        return False
    if isinstance(value, dict) and not _required(shape) <= value.keys():
        return False
    for node in shape:
        if (choices := _choices(node)) and not any(jsontext.same(value, choice) for choice in choices):
            return False
        closed = node.get("additionalProperties") is False and "patternProperties" not in node
        if closed and isinstance(value, dict) and not value.keys() <= as_object(node.get("properties")).keys():
            return False
    return True


def _required(shape: list[Json]) -> frozenset[str]:
    return frozenset(key for node in shape for key in _listed(node.get("required")) if isinstance(key, str))


def _choices(node: Json) -> list[Any]:
    return [node["const"]] if "const" in node else _listed(node.get("enum"))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def type_of(value: Any) -> str:
    return _TYPE_NAMES[type(value)]


def _identical(left: Iterable[Any], right: Iterable[Any]) -> bool:
    return all(one is other for one, other in zip(left, right, strict=True))


def _decode(text: str, *, python: bool) -> Any:
    try:
        return jsontext.loads_mended(text) if python else jsontext.loads(text)
    except ValueError:
        return _UNREADABLE

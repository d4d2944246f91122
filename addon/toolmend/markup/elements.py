"""Calls whose arguments are nested elements, each named after its key."""

from typing import Any

from ..jsontext import Json
from ..nearmiss import meant_key
from ..rules import Rule
from ..schema import Schema
from .cursor import Parser
from .dialects import ELEMENT_PREFIX
from .markers import marker
from .parse import BlockParse, NotACallError, check_depth, required

_TAG = marker(rf"{ELEMENT_PREFIX}<(?P<closing>/?)(?P<key>[^<>\n]{{1,128}})>")


def read_call(parse: BlockParse, name: str) -> Parser[None]:
    tool = parse.tool(name)
    yield from parse.cursor.skip_space()
    required((yield from parse.cursor.peek(_TAG)))
    parse.begun = True
    children, _ = yield from _contents(parse, "invoke", tool.schema, 1)
    parse.add(tool, _as_object(children), Rule.MARKUP_NESTED_ELEMENTS)


def _contents(parse: BlockParse, key: str, schema: Schema, depth: int) -> Parser[tuple[list[tuple[str, Any]], str]]:
    """Read past the closer of the element `key`. It holds children or text, never both."""
    check_depth(depth)
    cursor = parse.cursor
    children: list[tuple[str, Any]] = []
    while True:
        start = cursor.position
        tag = required((yield from cursor.find(_TAG)))
        text = cursor.between(start, tag.start)
        if (children or not tag["closing"]) and text.strip():
            raise NotACallError
        if tag["closing"]:
            if tag["key"] != key:
                raise NotACallError
            return children, text
        listed = depth > 1 and _is_list(schema, tag["key"])
        inner = schema.item(len(children)) if listed else schema.member(meant_key(tag["key"], schema))
        contents = yield from _contents(parse, tag["key"], inner, depth + 1)
        children.append((tag["key"], _value(inner, *contents)))


def _is_list(schema: Schema, child: str) -> bool:
    if "array" not in schema.types:
        return False
    return "object" not in schema.types or (child == "item" and child not in schema.keys)


def _value(schema: Schema, children: list[tuple[str, Any]], text: str) -> Any:
    if children:
        listed = all(_is_list(schema, key) for key, _ in children)
        return [value for _, value in children] if listed else _as_object(children)
    if text.strip() or "string" in schema.types:
        return schema.read(text)
    if "array" in schema.types:
        return []
    return {} if "object" in schema.types else text


def _as_object(children: list[tuple[str, Any]]) -> Json:
    members = dict(children)
    if len(members) < len(children):
        raise NotACallError
    return members

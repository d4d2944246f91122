"""Calls whose arguments are JSON: an object that holds the name, or one that follows a header."""

from contextlib import suppress
from typing import Any

from .. import jsontext
from ..context import Tool
from ..jsontext import Json, as_text
from ..nearmiss import ARGUMENT_KEYS, LABEL_KEYS, NAME_KEYS
from ..rules import Rule
from . import dialects
from .cursor import Parser, TextCursor
from .dialects import SPACE
from .markers import Markers, marker
from .parse import BlockParse, NotACallError, excerpt, required

_KNOWN_KEYS = {*NAME_KEYS, *ARGUMENT_KEYS, *LABEL_KEYS}
_MARKERLESS_KEYS = {"name", "arguments", "parameters", "type", "id"}

CLOSER = marker(*dialects.CLOSERS, *(tags.call_end for tags in dialects.TAGS if tags.wrapped))
OBJECT = marker(r"\{")
FENCE = marker(r"```(?:json)?(?=[\s{\[])")
COMMA = marker(",")
_FENCE_END = marker("```")
_OBJECT_END = marker(r"\}")
_ARRAY, _ARRAY_END = marker(r"\["), marker(r"\]")
_ANOTHER_CALL = marker(rf"""[;,]?{SPACE}(?=\{{{SPACE}["'](?:{"|".join(sorted(_KNOWN_KEYS))})["'])""")
_KEY = marker(*(f"{key}{SPACE}:" for key in (r'"(?P<key>[^"\n]{0,128})"', r"'?(?P<key>[\w.-]{1,128}+)'?")))
_SCALAR = marker(r"[\w.+-]{1,64}+(?=[^\w.+-])")
_LEAD = marker(*dialects.ARGUMENT_LEADS)
_STRUCTURE = Markers((1, [r"\{", r"\["]), (-1, [r"\}", r"\]"]), (0, ['"', "'", "<"]))
# The lookbehind lets the parser sleep through most escaped quotes. For the rest, it counts backslashes.
_QUOTES = {quote: marker(rf"{quote[0]}(?<![^\\]\\.){quote[1:]}") for quote in ('"', "'", '"""', "'''")}


def read_calls(parse: BlockParse) -> Parser[None]:
    """Read an array of objects that each hold a name and arguments, or a run of such objects."""
    cursor = parse.cursor
    fenced = yield from cursor.take(FENCE)
    if (yield from cursor.take(_ARRAY)):
        while True:
            yield from _call_object(parse)
            yield from cursor.take(COMMA)
            if (yield from cursor.take(_ARRAY_END)):
                break
        parse.end = cursor.position
    else:
        yield from _call_object(parse)
        while (yield from cursor.take(_ANOTHER_CALL)):
            yield from _call_object(parse)
    if fenced and (yield from cursor.take(_FENCE_END)):
        parse.end = cursor.position


def read_after_name(parse: BlockParse, header: str) -> Parser[None]:
    """Read the JSON arguments that follow a bare name, which may be numbered as in `functions.f:0`."""
    cursor = parse.cursor
    name, _, number = header.rpartition(":")
    numbered = bool(name) and number.isdecimal() and not parse.context.find(header)
    tool, call_id = parse.tool(name if numbered else header), header if numbered else ""
    while lead := (yield from cursor.take(_LEAD)):
        call_id = lead["id"] or call_id
        parse.marked = parse.begun = True
    fenced = yield from cursor.take(FENCE)
    is_empty = parse.marked and not tool.schema.required and (yield from cursor.take(CLOSER))
    arguments = {} if is_empty else (yield from read_arguments(parse))
    parse.add(tool, arguments, Rule.MARKUP_HEADER_JSON, call_id)
    if fenced and (yield from cursor.take(_FENCE_END)):
        parse.end = cursor.position


def read_arguments(parse: BlockParse) -> Parser[Json]:
    yield from parse.cursor.skip_space()
    required((yield from parse.cursor.peek(OBJECT)))
    parse.begun = True
    return jsontext.as_object((yield from _value(parse)))


def skip_string(cursor: TextCursor, quote: str) -> Parser[int]:
    """Move past the rest of a string with backslash escapes, and return where its closing quote starts."""
    while True:
        start = cursor.position
        closer = required((yield from cursor.find(_QUOTES[quote])))
        text = cursor.between(start, closer.start)
        if (len(text) - len(text.rstrip("\\"))) % 2 == 0:
            return closer.start


def _call_object(parse: BlockParse) -> Parser[None]:
    """Read one member at a time, so that the text flows from the first that rules out a call."""
    cursor = parse.cursor
    members: Json = {}
    yield from parse.expect(OBJECT)
    while not (yield from cursor.take(_OBJECT_END)):
        key = (yield from parse.expect(_KEY))["key"]
        if not parse.marked and key not in _MARKERLESS_KEYS:
            parse.refuse(Rule.MARKUP_LOOKALIKE, f"The JSON has the key {excerpt(key)}, which no call has.")
        if key in members:
            parse.refuse(Rule.MARKUP_AMBIGUOUS, f"The JSON has the key {excerpt(key)} twice.")
        parse.begun |= key in ARGUMENT_KEYS
        members[key] = yield from _value(parse)
        if key in NAME_KEYS and isinstance(members[key], str):
            parse.tool(members[key])
        yield from cursor.take(COMMA)
    parse.end = cursor.position
    if parse.refusal is None:
        _add_call(parse, _plain_shape(parse, members))


def _plain_shape(parse: BlockParse, members: Json) -> Json:
    """Respell `{"function": {...}}` and `{NAME: ARGUMENTS}` as a name and arguments."""
    if isinstance(members.get("function"), dict):
        inner = members.pop("function")
        return {**members, **inner}
    if len(members) == 1 and parse.marked:
        [(key, value)] = members.items()
        if isinstance(value, dict) and (key not in _KNOWN_KEYS or parse.context.find(key)):
            return {"name": key, "arguments": value}
    return members


def _add_call(parse: BlockParse, members: Json) -> None:
    names = [as_text(members[key]) for key in NAME_KEYS if key in members]
    given = [members[key] for key in ARGUMENT_KEYS if key in members]
    if len(names) != 1 or len(given) > 1 or not (given or parse.marked):
        raise NotACallError
    tool = parse.tool(names[0])
    if strays := sorted(members.keys() - _KNOWN_KEYS):
        parse.refuse(Rule.MARKUP_AMBIGUOUS, f"The key {excerpt(strays[0])} stands outside the arguments.")
    arguments = _as_arguments(tool, given[0] if given else None)
    if ("parameters" in members or not parse.marked) and _is_schema(tool, arguments):
        parse.refuse(Rule.MARKUP_LOOKALIKE, f"The JSON defines {excerpt(tool.name)}, and does not call it.")
    parse.add(tool, arguments, Rule.MARKUP_TAGGED_JSON, as_text(members.get("id")))


def _is_schema(tool: Tool, arguments: Json) -> bool:
    """A tool's definition has a name and `parameters` too."""
    undeclared = {key: value for key, value in arguments.items() if key not in tool.schema.keys}
    return undeclared.get("type") == "object" or isinstance(undeclared.get("properties"), dict)


def _as_arguments(tool: Tool, value: Any) -> Json:
    if isinstance(value, str) and value:
        decoded = jsontext.object_in(value)
        value = {"input": value} if decoded is None and tool.freeform else decoded
    elif value in (None, "", []):
        value = {}
    if not isinstance(value, dict):
        raise NotACallError
    return value


def _value(parse: BlockParse) -> Parser[Any]:
    cursor = parse.cursor
    yield from cursor.skip_space()
    start = cursor.position
    if not (yield from cursor.take(_SCALAR)):
        required((yield from cursor.peek(_STRUCTURE)))
        yield from _skip_structure(cursor)
    return None if parse.refusal else _decode(parse, cursor.between(start, cursor.position))


def _skip_structure(cursor: TextCursor) -> Parser[None]:
    """Move past a string, or past the bracket that balances the one at the cursor."""
    depth = 0
    while True:
        token = required((yield from cursor.find(_STRUCTURE)))
        if token.text == "<":  # Markup has resumed, so the JSON was never closed.
            cursor.position = token.start
            raise NotACallError
        if token.text in _QUOTES:
            yield from skip_string(cursor, token.text)
        depth += token.kind
        if depth <= 0:
            return


def _decode(parse: BlockParse, text: str) -> Any:
    with suppress(ValueError):
        return jsontext.loads(text)
    try:
        return jsontext.loads_mended(parse.respell_escapes(text))
    except ValueError:
        raise NotACallError from None

"""Calls whose arguments are JSON: an object that holds the name, or one that follows a header."""

from typing import Any

from .. import jsontext
from ..context import Tool
from ..jsontext import Json, as_text
from ..rules import Rule
from . import dialects
from .attempt import Attempt, NotACallError, excerpt, required
from .dialects import SPACE
from .markers import Markers, marker
from .tape import Reading, Tape

_NAME_KEYS = ("name", "tool_name", "tool")
_ARGUMENT_KEYS = ("arguments", "parameters", "args")
_KNOWN_KEYS = {*_NAME_KEYS, *_ARGUMENT_KEYS, "type", "id", "index", "tool_call_id"}
_MARKERLESS_KEYS = {"name", "arguments", "parameters", "type", "id"}

CLOSER = marker(*dialects.CLOSERS, *(tags.call_end for tags in dialects.TAGS if tags.open_ended))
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


def read_calls(attempt: Attempt) -> Reading[None]:
    """Read an array of objects that each hold a name and arguments, or a run of such objects."""
    tape = attempt.tape
    fenced = yield from tape.take(FENCE)
    if (yield from tape.take(_ARRAY)):
        while True:
            yield from _call_object(attempt)
            yield from tape.take(COMMA)
            if (yield from tape.take(_ARRAY_END)):
                break
        attempt.end = tape.position
    else:
        yield from _call_object(attempt)
        while (yield from tape.take(_ANOTHER_CALL)):
            yield from _call_object(attempt)
    if fenced and (yield from tape.take(_FENCE_END)):
        attempt.end = tape.position


def read_after_name(attempt: Attempt, header: str) -> Reading[None]:
    """Read the JSON arguments that follow a bare name, which may be numbered as in `functions.f:0`."""
    tape = attempt.tape
    name, _, number = header.rpartition(":")
    numbered = bool(name) and number.isdecimal() and not attempt.context.find(header)
    tool, call_id = attempt.tool(name if numbered else header), header if numbered else ""
    while lead := (yield from tape.take(_LEAD)):
        call_id = lead["id"] or call_id
        attempt.marked = attempt.begun = True
    fenced = yield from tape.take(FENCE)
    is_empty = attempt.marked and not tool.schema.required and (yield from tape.take(CLOSER))
    arguments = {} if is_empty else (yield from read_arguments(attempt))
    attempt.add(tool, arguments, Rule.MARKUP_HEADER_JSON, call_id)
    if fenced and (yield from tape.take(_FENCE_END)):
        attempt.end = tape.position


def read_arguments(attempt: Attempt) -> Reading[Json]:
    yield from attempt.tape.skip_space()
    required((yield from attempt.tape.peek(OBJECT)))
    attempt.begun = True
    return jsontext.as_object((yield from _value(attempt)))


def skip_string(tape: Tape, quote: str) -> Reading[int]:
    """Move past the rest of a string with backslash escapes, and return where its closing quote starts."""
    while True:
        start = tape.position
        closer = required((yield from tape.find(_QUOTES[quote])))
        text = tape.between(start, closer.start)
        if (len(text) - len(text.rstrip("\\"))) % 2 == 0:
            return closer.start


def _call_object(attempt: Attempt) -> Reading[None]:
    """Read one member at a time, so that the text flows from the first that rules out a call."""
    tape = attempt.tape
    members: Json = {}
    yield from attempt.expect(OBJECT)
    while not (yield from tape.take(_OBJECT_END)):
        key = (yield from attempt.expect(_KEY))["key"]
        if not attempt.marked and key not in _MARKERLESS_KEYS:
            attempt.refuse(Rule.MARKUP_LOOKALIKE, f"The JSON has the key {excerpt(key)}, which no call has.")
        if key in members:
            attempt.refuse(Rule.MARKUP_AMBIGUOUS, f"The JSON has the key {excerpt(key)} twice.")
        attempt.begun |= key in _ARGUMENT_KEYS
        members[key] = yield from _value(attempt)
        if key in _NAME_KEYS and isinstance(members[key], str):
            attempt.tool(members[key])
        yield from tape.take(COMMA)
    attempt.end = tape.position
    if attempt.refusal is None:
        _add_call(attempt, _plain_shape(attempt, members))


def _plain_shape(attempt: Attempt, members: Json) -> Json:
    """Respell `{"function": {...}}` and `{NAME: ARGUMENTS}` as a name and arguments."""
    if isinstance(members.get("function"), dict):
        inner = members.pop("function")
        return {**members, **inner}
    if len(members) == 1 and attempt.marked:
        [(key, value)] = members.items()
        if isinstance(value, dict) and (key not in _KNOWN_KEYS or attempt.context.find(key)):
            return {"name": key, "arguments": value}
    return members


def _add_call(attempt: Attempt, members: Json) -> None:
    names = [as_text(members[key]) for key in _NAME_KEYS if key in members]
    given = [members[key] for key in _ARGUMENT_KEYS if key in members]
    if len(names) != 1 or len(given) > 1 or not (given or attempt.marked):
        raise NotACallError
    tool = attempt.tool(names[0])
    if strays := sorted(members.keys() - _KNOWN_KEYS):
        attempt.refuse(Rule.MARKUP_AMBIGUOUS, f"The key {excerpt(strays[0])} stands outside the arguments.")
    arguments = _as_arguments(tool, given[0] if given else None)
    if ("parameters" in members or not attempt.marked) and _is_schema(tool, arguments):
        attempt.refuse(Rule.MARKUP_LOOKALIKE, f"The JSON defines {excerpt(tool.name)}, and does not call it.")
    attempt.add(tool, arguments, Rule.MARKUP_TAGGED_JSON, as_text(members.get("id")))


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


def _value(attempt: Attempt) -> Reading[Any]:
    tape = attempt.tape
    yield from tape.skip_space()
    start = tape.position
    if not (yield from tape.take(_SCALAR)):
        required((yield from tape.peek(_STRUCTURE)))
        yield from _skip_structure(tape)
    return None if attempt.refusal else _decode(tape.between(start, tape.position))


def _skip_structure(tape: Tape) -> Reading[None]:
    depth = 0
    while True:
        token = required((yield from tape.find(_STRUCTURE)))
        if token.text == "<":  # Markup has resumed, so the JSON was never closed.
            tape.position = token.start
            raise NotACallError
        if token.text in _QUOTES:
            yield from skip_string(tape, token.text)
        depth += token.kind
        if depth <= 0:
            return


def _decode(text: str) -> Any:
    try:
        return jsontext.loads_mended(text)
    except ValueError:
        raise NotACallError from None

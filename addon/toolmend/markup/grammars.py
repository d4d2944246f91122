"""Chooses a grammar from the text alone."""

import re
from dataclasses import replace
from enum import Enum, auto
from typing import Any

from ..context import RequestContext
from ..rules import Rule
from . import dialects, elements, json_calls, literals, tags
from .cursor import Parser
from .dialects import KEY_VALUE_PAIRS, NAME, NAMING_MARKERS, SPACE, TAGS, WRAPPERS, NamingMarker, Sign, Tags, Wrapper
from .markers import Markers, Token, marker
from .parse import BlockParse, NotACallError, excerpt, required

type MarkerKind = Wrapper | NamingMarker | Tags | Sign


class _Body(Enum):
    JSON = auto()
    PYTHON = auto()
    BARE_HEADER = auto()
    KEY = auto()
    NAME = auto()


# Everything that the scanner stops for in ordinary text.
MARKERS: Markers[MarkerKind] = Markers(
    (Sign.MESSAGE_HEADER, dialects.MESSAGE_HEADERS),
    (Sign.MESSAGE_END, dialects.MESSAGE_ENDS),
    *((wrapper, [wrapper.opener]) for wrapper in WRAPPERS),
    *((row, [row.spelling]) for row in NAMING_MARKERS),
    *((row, [row.header]) for row in TAGS if not row.wrapped),
    (Sign.NESTED_HEADER, [dialects.NESTED_HEADER]),
    (Sign.NOTATION_HEADER, [dialects.NOTATION_HEADER]),
    (Sign.KEY, [dialects.FUNCTION_KEY]),
    (Sign.CLOSER, dialects.CLOSERS),
    (Sign.VALUE_END, [row.value_end for row in TAGS]),
    (Sign.THINK_END, dialects.THINK_CLOSERS),
)
_BODY = Markers(
    (_Body.JSON, [rf"(?:```(?:json)?{SPACE})?\[?{SPACE}\{{"]),
    (_Body.PYTHON, [rf"\[?{SPACE}{NAME}\("]),
    (_Body.BARE_HEADER, [dialects.BARE_HEADER]),
    (_Body.KEY, [dialects.FUNCTION_KEY]),
    (_Body.NAME, [rf"{NAME}(?=[^\w./:-])"]),
)
_BARE_JSON = marker(rf"(?:\[{SPACE})?\{{{SPACE}[\"']")
_BARE_PYTHON = marker(rf"\[{SPACE}{NAME}\(")
_NOTATION_HEADER = marker(dialects.NOTATION_HEADER)
_STRIPPED_HEADER = marker(dialects.STRIPPED_HEADER)
_KEY_WITHOUT_OPENER = Markers((KEY_VALUE_PAIRS, dialects.KEYS_WITHOUT_OPENER))
_ARGUMENTS = marker(r"\{", "```", *dialects.ARGUMENT_LEADS)
_NAMED_OPENER = marker(dialects.OPENER_AFTER_NAME)
_GLUED_ARGUMENTS = marker(r" ?\{", dialects.OPENER_AFTER_NAME, *dialects.ARGUMENT_LEADS)
_NOTATION = marker(r"\{[\w-]{1,128}+:")
_NUMBER = marker(rf":\d{{1,9}}+(?={SPACE}<\|)")
_CHARACTER = marker(r"[\s\S]")
_BRACKET_END = marker(r"\]")
_HEADER_END = marker(r"[\]>]")
_PARENTHESIS = marker(r"\(")
_LABEL = marker(rf"(?:with )?(?:[Aa]rg(?:ument)?s|[Ii]nput|[Pp]arameters):?(?={SPACE}\{{)")
_HEADER_SIGNS = (Sign.BARE_HEADER, Sign.NESTED_HEADER, Sign.NOTATION_HEADER)
_RECIPIENT = re.compile(rf"to=({NAME})")
_NOT_TOOLS = ("self", "user", "assistant", "all")
_GLUED_WORDS = re.compile(r"(?:commentary|analysis)?(?:json|code)?$")


def is_header(token: Token[MarkerKind]) -> bool:
    """Whether `token` names a tool, and so needs no wrapper."""
    if token.kind is Sign.MESSAGE_HEADER:
        return bool(recipient(token))
    return isinstance(token.kind, Tags | NamingMarker) or token.kind in _HEADER_SIGNS


def recipient(header: Token[Any]) -> str:
    """The tool that a message is addressed to, if any."""
    match = _RECIPIENT.search(header.text)
    return match[1] if match and match[1] not in _NOT_TOOLS else ""


def read_after_header(parse: BlockParse, header: Token[MarkerKind]) -> Parser[None]:
    if isinstance(header.kind, Tags):
        yield from tags.read_after_header(parse, header, header.kind.rule)
    elif isinstance(header.kind, NamingMarker):
        yield from _read_after_naming_marker(parse, header["name"], header.kind.rule)
    elif header.kind is Sign.BARE_HEADER:
        yield from tags.read_after_header(parse, header, Rule.MARKUP_FUNCTION_XML)
    elif header.kind is Sign.NESTED_HEADER:
        yield from elements.read_call(parse, tags.name_in(header))
    elif header.kind is Sign.NOTATION_HEADER:
        yield from literals.read_notation(parse, header["name"])
    else:
        tool = parse.tool(recipient(header))
        parse.begun = True
        yield from tags.read_body(parse, tool, Rule.MARKUP_CHANNELS)


def read_after_opener(parse: BlockParse, wrapper: Wrapper) -> Parser[None]:
    body = required((yield from parse.cursor.peek(_BODY)))
    if body.kind is _Body.JSON:
        yield from json_calls.read_calls(parse)
    elif body.kind in (_Body.BARE_HEADER, _Body.KEY):  # With only a key, the call has no name.
        if body.kind is _Body.BARE_HEADER:
            parse.cursor.position = body.end
        yield from tags.read_body(parse, parse.tool(body["name"]), Rule.MARKUP_FUNCTION_XML)
    elif not wrapper.bare_name:
        raise NotACallError
    elif body.kind is _Body.PYTHON:
        yield from literals.read_python(parse)
    else:
        parse.cursor.position = body.end
        yield from _read_after_name(parse, body)


def _read_after_naming_marker(parse: BlockParse, name: str, rule: Rule) -> Parser[None]:
    """The arguments stand inside the header's brackets, or after them."""
    cursor, tool = parse.cursor, parse.tool(name)
    is_closed = yield from cursor.take(_BRACKET_END)
    if not is_closed and (yield from cursor.take(_PARENTHESIS)):
        arguments = yield from literals.read_parenthesised(parse, tool)
    elif (yield from cursor.take(_LABEL)) or not is_closed or (yield from cursor.peek(json_calls.OBJECT)):
        arguments = yield from json_calls.read_arguments(parse)
    else:
        arguments = {}
    parse.add(tool, arguments, rule)
    if not is_closed and (end := (yield from cursor.take(_HEADER_END))):
        parse.end = end.end


def read_markerless(parse: BlockParse) -> Parser[None]:
    """Read what is left of a call when the server has stripped its special tokens."""
    cursor = parse.cursor
    if (yield from cursor.peek(_BARE_JSON)):
        yield from json_calls.read_calls(parse)
    elif (yield from cursor.peek(_BARE_PYTHON)):
        yield from literals.read_python(parse)
    elif header := (yield from cursor.take(_NOTATION_HEADER)):
        yield from literals.read_notation(parse, header["name"])
    elif header := (yield from cursor.take(_STRIPPED_HEADER)):
        yield from read_stripped_message(parse, header)
    else:
        yield from _read_name_and_json(parse)


def _read_name_and_json(parse: BlockParse) -> Parser[None]:
    cursor = parse.cursor
    name = yield from _read_start_of_name(parse)
    if not parse.is_offered(name):
        raise NotACallError
    if number := (yield from cursor.peek(_NUMBER)):
        name, cursor.position = name + number.text, number.end
    else:
        required((yield from cursor.peek(_GLUED_ARGUMENTS)))
    if (yield from cursor.take(_NAMED_OPENER)):
        parse.marked = True
        yield from json_calls.read_calls(parse)
    else:
        yield from _read_arguments(parse, name)


def _read_arguments(parse: BlockParse, name: str) -> Parser[None]:
    """A key with no quotes shows the object notation, which has lost its `call:`."""
    is_notation = yield from parse.cursor.peek(_NOTATION)
    yield from (literals.read_notation if is_notation else json_calls.read_after_name)(parse, name)


def read_stripped_message(parse: BlockParse, header: Token[Any]) -> Parser[None]:
    """Without its tokens, a header's last words may be glued to the tool's name."""
    name = header["name"]
    tool = parse.tool(name if parse.is_offered(name) else _GLUED_WORDS.sub("", name))
    parse.add(tool, (yield from json_calls.read_arguments(parse)), Rule.MARKUP_CHANNELS)


def _read_start_of_name(parse: BlockParse) -> Parser[str]:
    """Read for as long as the text could be an offered name, which for most replies is no time at all."""
    name = ""
    while character := (yield from parse.cursor.peek(_CHARACTER)):
        longer = name + character.text
        if not ("functions.".startswith(longer) or parse.context.has_name_that_starts(longer)):
            break
        name, parse.cursor.position = longer, character.end
    return name


def _read_after_name(parse: BlockParse, name: Token[_Body]) -> Parser[None]:
    cursor, rule = parse.cursor, KEY_VALUE_PAIRS.rule
    separated = yield from cursor.take(tags.NAME_END)
    if key := (yield from cursor.take(_KEY_WITHOUT_OPENER)):
        tool_name, key_name = (name.text, key["key"]) if key["key"] else _split(parse, name.text)
        key = replace(key, groups=key.groups | {"key": key_name})
        yield from tags.read_body(parse, parse.tool(tool_name), rule, key)
    elif (yield from cursor.peek(_ARGUMENTS)):
        yield from _read_arguments(parse, name.text)
    elif separated or (yield from cursor.peek(tags.KEYS)) or _is_meant_as_name(parse, name):
        yield from tags.read_body(parse, parse.tool(name.text), rule)
    else:
        raise NotACallError


def _is_meant_as_name(parse: BlockParse, name: Token[_Body]) -> bool:
    """False for the word in a sentence such as "use <tool_call> and </tool_call>"."""
    return parse.is_offered(name.text) or parse.cursor.between(name.start - 1, name.start) != " "


def _split(parse: BlockParse, glued: str) -> tuple[str, str]:
    """Part a tool's name from its first key, when the tag between them was lost."""
    readings = _readings(parse.context, glued)
    if len(readings) == 1:
        return readings[0]
    parse.refuse(Rule.MARKUP_AMBIGUOUS, f"{excerpt(glued)} is not exactly one tool's name and key.")
    return glued, ""


def _readings(context: RequestContext, glued: str) -> list[tuple[str, str]]:
    halves = ((glued[:cut], glued[cut:]) for cut in range(1, len(glued)))
    return [(name, key) for name, key in halves if (tool := context.find(name)) and key in tool.schema.keys]

"""Chooses a grammar from the text alone."""

import re
from dataclasses import replace
from enum import Enum, auto
from typing import Any

from ..context import RequestContext
from ..rules import Rule
from . import dialects, elements, json_calls, literals, tags
from .attempt import Attempt, NotACallError, excerpt, required
from .dialects import KEY_VALUE_PAIRS, NAME, SPACE, TAGS, WRAPPERS, Sign, Tags, Wrapper
from .markers import Markers, Token, marker
from .tape import Reading

type Kind = Wrapper | Tags | Sign


class _Body(Enum):
    JSON = auto()
    PYTHON = auto()
    NAME = auto()


# Everything that the scanner stops for in ordinary text.
MARKERS: Markers[Kind] = Markers(
    (Sign.MESSAGE_HEADER, dialects.MESSAGE_HEADERS),
    (Sign.MESSAGE_END, dialects.MESSAGE_ENDS),
    *((wrapper, [wrapper.opener]) for wrapper in WRAPPERS),
    *((row, [row.header]) for row in TAGS if not row.wrapped),
    (Sign.NESTED_HEADER, [dialects.NESTED_HEADER]),
    (Sign.NOTATION_HEADER, [dialects.NOTATION_HEADER]),
    (Sign.CLOSER, dialects.CLOSERS),
    (Sign.VALUE_END, [row.value_end for row in TAGS]),
    (Sign.THINK_END, dialects.THINK_CLOSERS),
)
_BODY = Markers(
    (_Body.JSON, [rf"(?:```(?:json)?{SPACE})?\[?{SPACE}\{{"]),
    (_Body.PYTHON, [rf"\[?{SPACE}{NAME}\("]),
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
_RECIPIENT = re.compile(rf"to=({NAME})")
_NOT_TOOLS = ("self", "user", "assistant", "all")
_GLUED_WORDS = re.compile(r"(?:commentary|analysis)?(?:json|code)?$")


def is_header(token: Token[Kind]) -> bool:
    """Whether `token` names a tool, and so needs no wrapper."""
    if token.kind is Sign.MESSAGE_HEADER:
        return bool(recipient(token))
    return isinstance(token.kind, Tags) or token.kind in (Sign.NESTED_HEADER, Sign.NOTATION_HEADER)


def recipient(header: Token[Any]) -> str:
    """The tool that a message is addressed to, if any."""
    match = _RECIPIENT.search(header.text)
    return match[1] if match and match[1] not in _NOT_TOOLS else ""


def read_after_header(attempt: Attempt, header: Token[Kind]) -> Reading[None]:
    if isinstance(header.kind, Tags):
        yield from tags.read_after_header(attempt, header, header.kind.rule)
    elif header.kind is Sign.NESTED_HEADER:
        yield from elements.read_call(attempt, tags.name_in(header))
    elif header.kind is Sign.NOTATION_HEADER:
        yield from literals.read_notation(attempt, header["name"])
    else:
        tool = attempt.tool(recipient(header))
        attempt.begun = True
        yield from tags.read_body(attempt, tool, Rule.MARKUP_CHANNELS)


def read_after_opener(attempt: Attempt, wrapper: Wrapper) -> Reading[None]:
    body = required((yield from attempt.tape.peek(_BODY)))
    if body.kind is _Body.JSON:
        yield from json_calls.read_calls(attempt)
    elif not wrapper.bare_name:
        raise NotACallError
    elif body.kind is _Body.PYTHON:
        yield from literals.read_python(attempt)
    else:
        attempt.tape.position = body.end
        yield from _read_after_name(attempt, body)


def read_markerless(attempt: Attempt) -> Reading[None]:
    """Read what is left of a call when the server has stripped its special tokens."""
    tape = attempt.tape
    if (yield from tape.peek(_BARE_JSON)):
        yield from json_calls.read_calls(attempt)
    elif (yield from tape.peek(_BARE_PYTHON)):
        yield from literals.read_python(attempt)
    elif header := (yield from tape.take(_NOTATION_HEADER)):
        yield from literals.read_notation(attempt, header["name"])
    elif header := (yield from tape.take(_STRIPPED_HEADER)):
        yield from read_stripped_message(attempt, header)
    else:
        yield from _read_name_and_json(attempt)


def _read_name_and_json(attempt: Attempt) -> Reading[None]:
    tape = attempt.tape
    name = yield from _read_start_of_name(attempt)
    if not (attempt.context.find(name) or attempt.context.find(name.removeprefix("functions."))):
        raise NotACallError
    if number := (yield from tape.peek(_NUMBER)):
        name, tape.position = name + number.text, number.end
    else:
        required((yield from tape.peek(_GLUED_ARGUMENTS)))
    if (yield from tape.take(_NAMED_OPENER)):
        attempt.marked = True
        yield from json_calls.read_calls(attempt)
    else:
        yield from _read_arguments(attempt, name)


def _read_arguments(attempt: Attempt, name: str) -> Reading[None]:
    """A key with no quotes shows the object notation, which has lost its `call:`."""
    is_notation = yield from attempt.tape.peek(_NOTATION)
    yield from (literals.read_notation if is_notation else json_calls.read_after_name)(attempt, name)


def read_stripped_message(attempt: Attempt, header: Token[Any]) -> Reading[None]:
    """Without its tokens, a header's last words may be glued to the tool's name."""
    name = header["name"]
    tool = attempt.tool(name if attempt.context.find(name) else _GLUED_WORDS.sub("", name))
    attempt.add(tool, (yield from json_calls.read_arguments(attempt)), Rule.MARKUP_CHANNELS)


def _read_start_of_name(attempt: Attempt) -> Reading[str]:
    """Read for as long as the text could be an offered name, which for most replies is no time at all."""
    name = ""
    while character := (yield from attempt.tape.peek(_CHARACTER)):
        longer = name + character.text
        if not ("functions.".startswith(longer) or attempt.context.has_name_that_starts(longer)):
            break
        name, attempt.tape.position = longer, character.end
    return name


def _read_after_name(attempt: Attempt, name: Token[_Body]) -> Reading[None]:
    tape, rule = attempt.tape, KEY_VALUE_PAIRS.rule
    separated = yield from tape.take(tags.NAME_END)
    if key := (yield from tape.take(_KEY_WITHOUT_OPENER)):
        tool_name, key_name = (name.text, key["key"]) if key["key"] else _split(attempt, name.text)
        key = replace(key, groups=key.groups | {"key": key_name})
        yield from tags.read_body(attempt, attempt.tool(tool_name), rule, key)
    elif (yield from tape.peek(_ARGUMENTS)):
        yield from _read_arguments(attempt, name.text)
    elif separated or (yield from tape.peek(tags.KEYS)) or _is_meant_as_name(attempt, name):
        yield from tags.read_body(attempt, attempt.tool(name.text), rule)
    else:
        raise NotACallError


def _is_meant_as_name(attempt: Attempt, name: Token[_Body]) -> bool:
    """False for the word in a sentence such as "use <tool_call> and </tool_call>"."""
    return bool(attempt.context.find(name.text)) or attempt.tape.between(name.start - 1, name.start) != " "


def _split(attempt: Attempt, glued: str) -> tuple[str, str]:
    """Part a tool's name from its first key, when the tag between them was lost."""
    readings = _readings(attempt.context, glued)
    if len(readings) == 1:
        return readings[0]
    attempt.refuse(Rule.MARKUP_AMBIGUOUS, f"{excerpt(glued)} is not exactly one tool's name and key.")
    return glued, ""


def _readings(context: RequestContext, glued: str) -> list[tuple[str, str]]:
    halves = ((glued[:cut], glued[cut:]) for cut in range(1, len(glued)))
    return [(name, key) for name, key in halves if (tool := context.find(name)) and key in tool.schema.keys]

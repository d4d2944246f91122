"""Reads one block of markup to its end, and says what it is: a call, a failed one, bare markers, or prose."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from ..nearmiss import mended
from ..rules import Rule
from . import dialects, grammars
from .cursor import Parser
from .dialects import Sign, Wrapper
from .grammars import MARKERS, MarkerKind
from .markdown import BLANK_LINE
from .markers import Token, marker
from .outcome import FoundCall, MarkupRefusal
from .parse import BlockParse, NotACallError, excerpt

CLOSING = (Sign.CLOSER, Sign.VALUE_END)
RESPONSE_CLOSERS = re.compile(rf"(?:{dialects.RESPONSE_CLOSER}\s*+)++")
_TRAILER = marker(*dialects.CLOSERS, *dialects.MESSAGE_ENDS, *dialects.TRAILERS)
_JSON_TRAILER = marker(dialects.TOOLS_CLOSER)
_SPECIAL_TOKEN = marker(dialects.SPECIAL_TOKEN)
_MESSAGE_END = marker(*dialects.MESSAGE_ENDS)
_TAG_OR_BLANK_LINE = marker(*dialects.CLOSERS, dialects.TAG_OPENER, dialects.SPECIAL_TOKEN, BLANK_LINE)
_JSON_START = re.compile(r"(?:```(?:json)?\s*+)?\[?\s*+\{")
_ENDS_LIKE_DATA = ("}", "]", '"', "'", ">")
_CONTEXT_CHARACTERS = 24


class Shape(Enum):
    CALL = auto()  # It is written as one or more calls, though it may be refused.
    MARKERS = auto()  # It holds nothing else, and is no part of a sentence.
    PROSE = auto()


@dataclass(eq=False, slots=True)
class MarkupBlock:
    shape: Shape
    start: int
    end: int
    name: str = ""  # The last that it names.
    text: str = ""  # Without the wrappers round it.
    calls: Sequence[FoundCall] = ()
    refusal: MarkupRefusal | None = None
    marked: bool = True  # False if it may not be meant as a call, so that its faults are no failed turn.
    analysis: tuple[int, int] | None = None  # The part of it that is reasoning.


def starts_block(token: Token[MarkerKind]) -> bool:
    return isinstance(token.kind, Wrapper) or token.kind in CLOSING or grammars.is_header(token)


def is_ordinary(token: Token[MarkerKind]) -> bool:
    return isinstance(token.kind, Wrapper) and token.kind.ordinary


def read_marked(parse: BlockParse, first: Token[MarkerKind]) -> Parser[MarkupBlock]:
    """Read the block that starts with `first`, which the cursor has just passed."""
    opener = yield from _skip_wrappers(parse, first)
    if opener is None:
        return _closers(parse)
    markers_end = parse.end
    parse.marked = opener is not first or first.kind is not Sign.NOTATION_HEADER
    try:
        if isinstance(opener.kind, Wrapper):
            yield from grammars.read_after_opener(parse, opener.kind)
        else:
            yield from grammars.read_after_header(parse, opener)
    except NotACallError:
        return (yield from _failed(parse, opener, markers_end)) if parse.marked else _failed_markerless(parse)
    if not parse.marked:
        _refuse_as_part_of_reply(parse)
    return (yield from _finished(parse))


def read_markerless(parse: BlockParse, first: Parser[None]) -> Parser[MarkupBlock]:
    """Read calls that count only if they are the whole reply. `first` reads the first of them."""
    parse.marked = False
    try:
        yield from first
    except NotACallError:
        return _failed_markerless(parse)
    while not parse.marked and parse.refusal is None:
        yield from _skip_trailers(parse)
        if not (yield from parse.cursor.skip_space()):
            break
        try:
            yield from grammars.read_markerless(parse)
        except NotACallError:
            _refuse_as_part_of_reply(parse)
    return (yield from _finished(parse))


def _skip_wrappers(parse: BlockParse, token: Token[MarkerKind]) -> Parser[Token[MarkerKind] | None]:
    """Move past a run of markers. Returns the last, unless that is a closer."""
    cursor = parse.cursor
    while True:
        parse.end = token.end
        opener = None if token.kind in CLOSING else token
        if opener:
            parse.core = opener.start
        if grammars.is_header(token) and token.kind is not Sign.MESSAGE_HEADER:
            return opener
        yield from cursor.skip_space()
        following = yield from cursor.peek(MARKERS)
        if following is None or not starts_block(following):
            return opener
        if token.kind is following.kind is Sign.MESSAGE_HEADER:  # A call with no arguments.
            return opener
        ends_sentence = not parse.alone and token.start == parse.start and following.start > token.end
        if ends_sentence and (opener is None or following.kind is token.kind):
            return opener
        token, cursor.position = following, following.end


def _skip_trailers(parse: BlockParse) -> Parser[int]:
    """Move past the closers and end tokens after a call, and return where the last one ends."""
    cursor, end = parse.cursor, parse.end
    is_json = bool(parse.calls) and parse.calls[-1].rule is Rule.MARKUP_TAGGED_JSON
    while True:
        trailer = yield from cursor.take(_TRAILER)
        if trailer is None and (is_json or parse.refusal):
            trailer = yield from cursor.take(_JSON_TRAILER)
        if trailer is None and not (yield from cursor.peek(MARKERS)):
            trailer = yield from cursor.take(_SPECIAL_TOKEN)
        if trailer is None:
            return end
        end = trailer.end


def _finished(parse: BlockParse) -> Parser[MarkupBlock]:
    if not parse.marked:
        _check_markerless(parse)
        if parse.refusal:
            return _failed_markerless(parse)
    end = yield from _skip_trailers(parse)
    return _block(parse, Shape.CALL, end)


def _block(parse: BlockParse, shape: Shape, end: int) -> MarkupBlock:
    text = parse.cursor.between(parse.core, parse.end)
    marked = parse.marked and not parse.stays_text
    return MarkupBlock(shape, parse.start, end, parse.named, text, parse.calls, parse.refusal, marked)


def _check_markerless(parse: BlockParse) -> None:
    for call in parse.calls:
        if not fits_schema(call):
            detail = f"The call to {excerpt(call.tool.name)} has no marker, and does not fit its schema."
            parse.refuse(Rule.MARKUP_LOOKALIKE, detail)
    parse.calls = [replace(call, rule=Rule.MARKUP_MARKERLESS) for call in parse.calls]


def fits_schema(call: FoundCall) -> bool:
    """An open schema admits any keys, but data that shares none with the tool is no call to it."""
    schema = call.tool.schema
    arguments = mended(call.arguments, schema)
    is_foreign = bool(arguments and schema.keys) and schema.keys.isdisjoint(arguments)
    return call.tool.freeform or (not is_foreign and schema.fits(arguments))


def _refuse_as_part_of_reply(parse: BlockParse) -> None:
    detail = f"The call to {excerpt(parse.named)} has no marker, and is not the whole reply."
    parse.refuse(Rule.MARKUP_LOOKALIKE, detail)


def _failed_markerless(parse: BlockParse) -> MarkupBlock:
    """Text with no marker is worth a finding only if it names an offered tool."""
    if parse.begun:
        detail = f"The call to {excerpt(parse.named)} has no marker, and is cut or malformed."
        parse.refuse(Rule.MARKUP_LOOKALIKE, detail)
    refusal = parse.refusal if parse.is_offered(parse.named) else None
    return MarkupBlock(Shape.PROSE, parse.start, parse.cursor.position, refusal=refusal)


def _closers(parse: BlockParse) -> MarkupBlock:
    is_framing = RESPONSE_CLOSERS.fullmatch(parse.cursor.between(parse.start, parse.end))
    return _block(parse, Shape.MARKERS if parse.alone or is_framing else Shape.PROSE, parse.end)


def _failed(parse: BlockParse, opener: Token[MarkerKind], markers_end: int) -> Parser[MarkupBlock]:
    """Tell a cut call from a malformed one, and both from a marker that was only mentioned."""
    cursor = parse.cursor
    if is_ordinary(opener) and not parse.is_offered(parse.named):
        return MarkupBlock(Shape.PROSE, parse.start, markers_end)
    call = f"call to {excerpt(parse.named)}" if parse.named else f"call after {excerpt(opener.text)}"
    rest = cursor.between(markers_end, len(cursor) if cursor.ran_out else cursor.position).strip()
    is_meant = parse.begun or bool(_JSON_START.match(rest) and (parse.alone or parse.is_offered(parse.named)))
    if cursor.ran_out:
        only_markers = parse.alone and not is_meant and rest[:1] in ("", "<", "[", "]")
        if is_meant or only_markers or (parse.alone and _may_be_name(parse, rest)):
            parse.refuse(Rule.MARKUP_CUT_SHORT, f"The text ends inside the {call}.")
            parse.end = cursor.position = len(cursor)
            return _block(parse, Shape.MARKERS if only_markers else Shape.CALL, parse.end)
    elif is_meant or (parse.alone and parse.is_offered(parse.named or rest)):
        place = cursor.between(max(cursor.position - _CONTEXT_CHARACTERS, parse.start), cursor.position)
        parse.refuse(Rule.MARKUP_AMBIGUOUS, f"The {call} cannot be read past {excerpt(place)}.")
        if (yield from _skip_malformed(parse, opener, needs_closer=not is_meant)):
            return (yield from _finished(parse))
    mention = MarkupRefusal(Rule.MARKUP_MENTIONED, f"No valid call follows {excerpt(opener.text)}.")
    return MarkupBlock(Shape.PROSE, parse.start, markers_end, refusal=mention)


def _may_be_name(parse: BlockParse, rest: str) -> bool:
    return parse.is_offered(parse.named) or parse.context.has_name_that_starts(rest)


def _skip_malformed(parse: BlockParse, opener: Token[MarkerKind], *, needs_closer: bool) -> Parser[bool]:
    """Move past the rest of a call that cannot be read. Returns False if that ends like a sentence instead.

    Its grammar no longer says where it ends. A message ends at its terminator; anything else is taken to end at
    the next tag or blank line. `needs_closer` is for text that has shown no more of a call than a tool's name.
    """
    cursor, start = parse.cursor, parse.cursor.position
    is_message = opener.kind is Sign.MESSAGE_HEADER and parse.alone
    stop = yield from cursor.find(_MESSAGE_END if is_message else _TAG_OR_BLANK_LINE)
    parse.end = cursor.position = stop.start if stop else len(cursor)
    rest = cursor.between(start, parse.end)
    if stop and stop.text.startswith("</") and rest.endswith((")", ">", "\n")):
        return True
    return is_message or (not needs_closer and (not rest.strip() or rest.rstrip().endswith(_ENDS_LIKE_DATA)))

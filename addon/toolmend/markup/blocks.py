"""Reads one block of markup to its end, and applies the guards that the block alone can settle."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..rules import Rule
from . import dialects, grammars
from .cursor import Parser
from .dialects import Sign, Wrapper
from .grammars import MARKERS, MarkerKind
from .markers import Token, marker
from .outcome import FoundCall, Refusal
from .parse import BlockParse, NotACallError, excerpt

CLOSING = (Sign.CLOSER, Sign.VALUE_END)
_TRAILER = marker(*dialects.CLOSERS, *dialects.TRAILERS)
_CONTEXT_CHARACTERS = 24
_QUOTATION_MARKS = ("`", '"', "'")
_SENTENCE_GOES_ON = re.compile(r" \w|[.,;:!?)]")


@dataclass(slots=True)
class MarkupBlock:
    start: int
    end: int
    core: int = 0  # Where its last opener or header starts.
    calls: Sequence[FoundCall] = ()
    refusal: Refusal | None = None
    raw_values: bool = False
    cut: bool = False  # The text ends inside it.
    leftover: bool = False  # It holds markers but no arguments, and is no part of a sentence.
    held: bool = True  # False if its text has flowed on, and so cannot be removed.
    analysis: tuple[int, int] | None = None  # The part of it that is reasoning.


def starts_block(token: Token[MarkerKind]) -> bool:
    return isinstance(token.kind, Wrapper) or token.kind in CLOSING or grammars.is_header(token)


def is_ordinary(token: Token[MarkerKind]) -> bool:
    return isinstance(token.kind, Wrapper) and token.kind.ordinary


def read_marked(parse: BlockParse, first: Token[MarkerKind]) -> Parser[MarkupBlock]:
    """Read the block that starts with `first`, which the cursor has just passed."""
    opener = yield from _skip_wrappers(parse, first)
    markers_end = parse.end
    parse.marked = opener is not first or first.kind is not Sign.NOTATION_HEADER
    try:
        if opener is None:
            raise NotACallError
        if isinstance(opener.kind, Wrapper):
            yield from grammars.read_after_opener(parse, opener.kind)
        else:
            yield from grammars.read_after_header(parse, opener)
    except NotACallError:
        return _failed(parse, opener, markers_end) if parse.marked else _failed_markerless(parse)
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
    """Move past a run of markers, and return its last opener or header."""
    cursor, opener = parse.cursor, None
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
        token, cursor.position = following, following.end


def _skip_trailers(parse: BlockParse) -> Parser[None]:
    while trailer := (yield from parse.cursor.take(_TRAILER)):
        parse.trailers_end = trailer.end


def _finished(parse: BlockParse) -> Parser[MarkupBlock]:
    cursor = parse.cursor
    if parse.calls:
        _check_echo(parse)
    if not parse.marked:
        _check_markerless(parse)
    yield from _skip_trailers(parse)
    end = max(parse.end, parse.trailers_end)
    if cursor.between(end, end + 1) in _QUOTATION_MARKS:
        parse.refuse(Rule.MARKUP_QUOTED, f"A quotation mark closes the call to {excerpt(parse.named)}.")
    refusal = parse.refusal if parse.marked else _markerless_refusal(parse)
    return MarkupBlock(parse.start, end, parse.core, parse.calls, refusal, parse.raw_values)


def _check_echo(parse: BlockParse) -> None:
    if parse.context.history.tool_results:
        text = parse.cursor.between(parse.core, parse.end)
        if any(text in result for result in parse.context.history.tool_results):
            detail = f"The call to {excerpt(parse.named)} stands word for word in a tool result."
            parse.refuse(Rule.MARKUP_ECHOED, detail)


def _check_markerless(parse: BlockParse) -> None:
    for call in parse.calls:
        if not _fits(call):
            detail = f"The call to {excerpt(call.tool.name)} has no marker, and does not fit its schema."
            parse.refuse(Rule.MARKUP_LOOKALIKE, detail)
    parse.calls = [replace(call, rule=Rule.MARKUP_MARKERLESS) for call in parse.calls]


def _fits(call: FoundCall) -> bool:
    """An open schema admits any keys, but data that shares none with the tool is no call to it."""
    schema, arguments = call.tool.schema, call.arguments
    is_foreign = bool(arguments and schema.keys) and schema.keys.isdisjoint(arguments)
    return call.tool.freeform or (not is_foreign and schema.fits(schema.retype(arguments)))


def _refuse_as_part_of_reply(parse: BlockParse) -> None:
    detail = f"The call to {excerpt(parse.named)} has no marker, and is not the whole reply."
    parse.refuse(Rule.MARKUP_LOOKALIKE, detail)


def _markerless_refusal(parse: BlockParse) -> Refusal | None:
    """Text with no marker is worth a finding only if it names an offered tool."""
    return parse.refusal if parse.context.find(parse.named) else None


def _failed_markerless(parse: BlockParse) -> MarkupBlock:
    if parse.begun:
        detail = f"The call to {excerpt(parse.named)} has no marker, and is cut or malformed."
        parse.refuse(Rule.MARKUP_LOOKALIKE, detail)
    return MarkupBlock(parse.start, parse.cursor.position, refusal=_markerless_refusal(parse))


def _failed(parse: BlockParse, opener: Token[MarkerKind] | None, markers_end: int) -> MarkupBlock:
    """Tell a cut call from a malformed one, and both from a marker that was only mentioned."""
    cursor = parse.cursor
    after = cursor.between(markers_end, markers_end + 2)
    ends_text = cursor.ran_out and (parse.begun or not _SENTENCE_GOES_ON.match(after))
    block = MarkupBlock(parse.start, cursor.position if parse.begun else markers_end)
    if opener and is_ordinary(opener) and not parse.context.find(parse.named):
        return block
    if ends_text and parse.refusal is None:
        block.end, block.leftover = len(cursor), not parse.begun
        block.cut = bool(opener and (parse.named or cursor.between(markers_end, block.end).strip()))
    if opener:
        block.refusal = _explain(parse, opener, cut=block.cut)
    return block


def _explain(parse: BlockParse, opener: Token[MarkerKind], *, cut: bool) -> Refusal:
    call = f"call to {excerpt(parse.named)}" if parse.named else f"call after {excerpt(opener.text)}"
    if cut:
        return Refusal(Rule.MARKUP_CUT_SHORT, f"The text ends inside the {call}.")
    if not parse.begun:
        return Refusal(Rule.MARKUP_MENTIONED, f"No valid call follows {excerpt(opener.text)}.")
    position = parse.cursor.position
    place = excerpt(parse.cursor.between(max(position - _CONTEXT_CHARACTERS, parse.start), position))
    return parse.refusal or Refusal(Rule.MARKUP_AMBIGUOUS, f"The {call} cannot be read past {place}.")

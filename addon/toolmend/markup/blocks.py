"""Reads one block of markup to its end, and applies the guards that the block alone can settle."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..rules import Rule
from . import dialects, grammars
from .attempt import Attempt, NotACallError, excerpt
from .dialects import Sign, Wrapper
from .grammars import MARKERS, Kind
from .markers import Token, marker
from .outcome import FoundCall, Refusal
from .tape import Reading

CLOSING = (Sign.CLOSER, Sign.VALUE_END)
_TRAILER = marker(*dialects.CLOSERS, *dialects.TRAILERS)
_CONTEXT_CHARACTERS = 24
_QUOTATION_MARKS = ("`", '"', "'")
_SENTENCE_GOES_ON = re.compile(r" \w|[.,;:!?)]")


@dataclass(slots=True)
class Block:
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


def starts_block(token: Token[Kind]) -> bool:
    return isinstance(token.kind, Wrapper) or token.kind in CLOSING or grammars.is_header(token)


def is_ordinary(token: Token[Kind]) -> bool:
    return isinstance(token.kind, Wrapper) and token.kind.ordinary


def read_marked(attempt: Attempt, first: Token[Kind]) -> Reading[Block]:
    """Read the block that starts with `first`, which the cursor has just passed."""
    opener = yield from _skip_wrappers(attempt, first)
    markers_end = attempt.end
    attempt.marked = opener is not first or first.kind is not Sign.NOTATION_HEADER
    try:
        if opener is None:
            raise NotACallError
        if isinstance(opener.kind, Wrapper):
            yield from grammars.read_after_opener(attempt, opener.kind)
        else:
            yield from grammars.read_after_header(attempt, opener)
    except NotACallError:
        return _failed(attempt, opener, markers_end) if attempt.marked else _failed_markerless(attempt)
    if not attempt.marked:
        _refuse_as_part_of_reply(attempt)
    return (yield from _finished(attempt))


def read_markerless(attempt: Attempt, first: Reading[None]) -> Reading[Block]:
    """Read calls that count only if they are the whole reply. `first` reads the first of them."""
    attempt.marked = False
    try:
        yield from first
    except NotACallError:
        return _failed_markerless(attempt)
    while not attempt.marked and attempt.refusal is None:
        yield from _skip_trailers(attempt)
        if not (yield from attempt.tape.skip_space()):
            break
        try:
            yield from grammars.read_markerless(attempt)
        except NotACallError:
            _refuse_as_part_of_reply(attempt)
    return (yield from _finished(attempt))


def _skip_wrappers(attempt: Attempt, token: Token[Kind]) -> Reading[Token[Kind] | None]:
    """Move past a run of markers, and return its last opener or header."""
    tape, opener = attempt.tape, None
    while True:
        attempt.end = token.end
        opener = None if token.kind in CLOSING else token
        if opener:
            attempt.core = opener.start
        if grammars.is_header(token) and token.kind is not Sign.MESSAGE_HEADER:
            return opener
        yield from tape.skip_space()
        following = yield from tape.peek(MARKERS)
        if following is None or not starts_block(following):
            return opener
        if token.kind is following.kind is Sign.MESSAGE_HEADER:  # A call with no arguments.
            return opener
        token, tape.position = following, following.end


def _skip_trailers(attempt: Attempt) -> Reading[None]:
    while trailer := (yield from attempt.tape.take(_TRAILER)):
        attempt.trailers_end = trailer.end


def _finished(attempt: Attempt) -> Reading[Block]:
    tape = attempt.tape
    if attempt.calls:
        _check_echo(attempt)
    if not attempt.marked:
        _check_markerless(attempt)
    yield from _skip_trailers(attempt)
    end = max(attempt.end, attempt.trailers_end)
    if tape.between(end, end + 1) in _QUOTATION_MARKS:
        attempt.refuse(Rule.MARKUP_QUOTED, f"A quotation mark closes the call to {excerpt(attempt.named)}.")
    refusal = attempt.refusal if attempt.marked else _markerless_refusal(attempt)
    return Block(attempt.start, end, attempt.core, attempt.calls, refusal, attempt.raw_values)


def _check_echo(attempt: Attempt) -> None:
    if attempt.context.history.tool_results:
        text = attempt.tape.between(attempt.core, attempt.end)
        if any(text in result for result in attempt.context.history.tool_results):
            detail = f"The call to {excerpt(attempt.named)} stands word for word in a tool result."
            attempt.refuse(Rule.MARKUP_ECHOED, detail)


def _check_markerless(attempt: Attempt) -> None:
    for call in attempt.calls:
        if not _fits(call):
            detail = f"The call to {excerpt(call.tool.name)} has no marker, and does not fit its schema."
            attempt.refuse(Rule.MARKUP_LOOKALIKE, detail)
    attempt.calls = [replace(call, rule=Rule.MARKUP_MARKERLESS) for call in attempt.calls]


def _fits(call: FoundCall) -> bool:
    """An open schema admits any keys, but data that shares none with the tool is no call to it."""
    schema, arguments = call.tool.schema, call.arguments
    is_foreign = bool(arguments and schema.keys) and schema.keys.isdisjoint(arguments)
    return call.tool.freeform or (not is_foreign and schema.fits(schema.retype(arguments)))


def _refuse_as_part_of_reply(attempt: Attempt) -> None:
    detail = f"The call to {excerpt(attempt.named)} has no marker, and is not the whole reply."
    attempt.refuse(Rule.MARKUP_LOOKALIKE, detail)


def _markerless_refusal(attempt: Attempt) -> Refusal | None:
    """Text with no marker is worth a finding only if it names an offered tool."""
    return attempt.refusal if attempt.context.find(attempt.named) else None


def _failed_markerless(attempt: Attempt) -> Block:
    if attempt.begun:
        detail = f"The call to {excerpt(attempt.named)} has no marker, and is cut or malformed."
        attempt.refuse(Rule.MARKUP_LOOKALIKE, detail)
    return Block(attempt.start, attempt.tape.position, refusal=_markerless_refusal(attempt))


def _failed(attempt: Attempt, opener: Token[Kind] | None, markers_end: int) -> Block:
    """Tell a cut call from a malformed one, and both from a marker that was only mentioned."""
    tape = attempt.tape
    after = tape.between(markers_end, markers_end + 2)
    ends_text = tape.ran_out and (attempt.begun or not _SENTENCE_GOES_ON.match(after))
    block = Block(attempt.start, tape.position if attempt.begun else markers_end)
    if opener and is_ordinary(opener) and not attempt.context.find(attempt.named):
        return block
    if ends_text and attempt.refusal is None:
        block.end, block.leftover = len(tape), not attempt.begun
        block.cut = bool(opener and (attempt.named or tape.between(markers_end, block.end).strip()))
    if opener:
        block.refusal = _explain(attempt, opener, cut=block.cut)
    return block


def _explain(attempt: Attempt, opener: Token[Kind], *, cut: bool) -> Refusal:
    call = f"call to {excerpt(attempt.named)}" if attempt.named else f"call after {excerpt(opener.text)}"
    if cut:
        return Refusal(Rule.MARKUP_CUT_SHORT, f"The text ends inside the {call}.")
    if not attempt.begun:
        return Refusal(Rule.MARKUP_MENTIONED, f"No valid call follows {excerpt(opener.text)}.")
    position = attempt.tape.position
    place = excerpt(attempt.tape.between(max(position - _CONTEXT_CHARACTERS, attempt.start), position))
    return attempt.refusal or Refusal(Rule.MARKUP_AMBIGUOUS, f"The {call} cannot be read past {place}.")

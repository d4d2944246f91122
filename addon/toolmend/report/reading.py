"""Reads recorded bodies, quickly enough for a page to show a very long one."""

import re
from collections.abc import Iterator
from itertools import groupby

from .. import limits
from ..jsontext import Json
from ..protocols import Protocol
from ..protocols.model import Reply
from ..wire import body, sse

_SIMPLE_EVENT = re.compile(rb"^(?:event: \S+\n)?data: .+\n\n", re.MULTILINE)
_NEXT_OBJECT = re.compile(rb"\}\r?\n\{")
_PIECE_KEYS = rb"content|reasoning_content|reasoning|thinking|text|arguments|partial_json|delta"
_PIECE = re.compile(rb'("(?:%b)": ?")(?!")([^"\\\n]*+(?:\\.[^"\\\n]*+)*+)(?=")' % _PIECE_KEYS)
_VARYING = re.compile(rb'"(?:sequence_number|created|created_at|obfuscation)": ?[^,}\0]*')
_BLOCK_BYTES = 1 << 18  # One search holds the interpreter, and so every stream, until it returns.
_LONG_RUN = 64


def split(protocol: Protocol, recorded: bytes) -> list[bytes]:
    """The events of a body, numbered as findings number them. A plain reply is one event."""
    if is_plain(recorded):
        return [recorded]
    if protocol.framing is sse.SSE and b"\r" not in recorded:
        events = [event for block in _blocks(recorded, b"\n\n") for event in _SIMPLE_EVENT.findall(block)]
        if sum(map(len, events)) == len(recorded):  # That reads nearly every stream, and several times faster.
            return events
    return [frame.raw for frame in protocol.framing.split(recorded)]


def is_plain(recorded: bytes) -> bool:
    """Whether a body is one JSON object."""
    if not body.is_document(recorded) or _NEXT_OBJECT.search(recorded, 0, _BLOCK_BYTES):
        return False
    try:
        return body.read_object(recorded) is not None
    except limits.LimitError:
        return True


def payload(event: bytes) -> Json | None:
    """The JSON object in an event or a plain reply."""
    data = event if body.is_document(event) else next((frame.data for frame in sse.split(event) if frame.data), b"")
    return body.readable_object(data)


def read_event(protocol: Protocol, event: bytes) -> Reply:
    """What one event of a stream says by itself."""
    return protocol.summarize(protocol.assemble([payload(event) or {}]))


def condensed(recorded: bytes) -> bytes:
    """A body that says the same in far fewer events, so that few need parsing.

    Nearly all of a long stream is runs of events that differ only in one piece of text. Cutting the
    body at those pieces leaves the bytes between them, which within a run are the same every time,
    counters aside. A piece with the same bytes on both sides is a whole event of the run, so such
    pieces are joined, and the first of their events carries them all.
    """
    if len(recorded) < _BLOCK_BYTES or is_plain(recorded):
        return recorded
    return b"".join(part for block in _blocks(recorded, b"\n") for part in _join_runs(block))


def _blocks(recorded: bytes, boundary: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(recorded):
        found = recorded.find(boundary, start + _BLOCK_BYTES)
        end = len(recorded) if found < 0 else found + len(boundary)
        yield recorded[start:end]
        start = end


def _join_runs(block: bytes) -> Iterator[bytes]:
    parts = _PIECE.split(block)
    gaps = [before + key for before, key in zip(parts[::3], parts[1::3], strict=False)]  # Each precedes its piece.
    pieces = parts[2::3]
    start = 0
    for shape, run in groupby(_shapes(gaps)):
        end = start + len(list(run))
        if end - start >= _LONG_RUN and _spans_one_boundary(shape):
            yield from (gaps[start], *pieces[start : end - 1])
            start = end - 1
        for position in range(start, end):
            yield from (gaps[position], pieces[position])
        start = end
    yield parts[-1]


def _spans_one_boundary(gap: bytes) -> bool:
    """Whether the bytes between two pieces end one event and begin the next, with no other between them."""
    return (gap.count(b"data:") or gap.count(b"\n")) == 1 and b"\n" in gap


def _shapes(gaps: list[bytes]) -> list[bytes]:
    """The gaps without what varies from event to event, if something does."""
    if len(set(gaps)) < _LONG_RUN:
        return gaps
    shapes = _VARYING.sub(b"", b"\0".join(gaps)).split(b"\0")
    return shapes if len(shapes) == len(gaps) else gaps

"""Decides when each part of a call may leave.

A call is held until it has been checked, because clients run arguments as soon as they parse. But a
held file write would look like a hang. So the first call of a reply goes live once it is long: it is
sent as it arrives, up to the last point at which what the client has cannot parse.
"""

from collections.abc import Iterable
from dataclasses import replace

from ...context import RequestContext
from ...jsontext import Json
from ...rules import Rule
from ...schema import Schema
from ..changes import ChangeLog
from ..events import Event
from ..held import HeldText
from ..queue import HoldReason, OutputQueue
from .checked import CheckedCall
from .ids import IdSource
from .names import resolve_header
from .received import ReceivedCall

LIVE_AFTER = 256  # Characters of arguments. Shorter calls are held whole, which keeps every repair open.


class CallSender:
    def __init__(self, context: RequestContext, changes: ChangeLog, queue: OutputQueue, ids: IdSource) -> None:
        self._context, self._changes, self._queue, self._ids = context, changes, queue, ids
        self._live_schema = Schema()

    def add(self, call: ReceivedCall, event: Event, holder: Json, key: str, *, may_go_live: bool) -> None:
        """Read the fragment at `holder[key]`."""
        text = holder[key]
        if call.let_pass(text):
            return
        if not call.freeform:
            self._changes.set(event, holder, key, call.prefix.feed(text), Rule.ARGUMENTS_INVALID_JSON)
        call.fragments.append(text)
        call.size += len(text)
        if call.copies and text.strip() not in ("", "{}"):
            call.copies.clear()  # Fragments win over whatever was stated before them.
        call.held.append(HeldText(event, holder, key))
        self._queue.hold(event, HoldReason.CALL_PART, call)
        if may_go_live and not call.live and call.size >= LIVE_AFTER:
            self._try_going_live(call)
        if call.live and call.prefix.is_safe(self._live_schema):
            call.sent += (piece.text for piece in call.held)
            call.held.clear()
            self._queue.release_live(call)

    def release(self, call: CheckedCall) -> CheckedCall:
        """Give a checked call its id, and write its arguments into the fragments that are held."""
        received = call.received
        if call.header.name_rule and call.header.detail:
            self._changes.note(call.header.name_rule, call.header.detail)
        for repair in call.repairs:
            self._changes.note(repair.rule, repair.detail)
        if not (received and received.live):
            call = replace(call, header=self._ids.settle(call.header, call.arguments, made=call.made))
        if received is None or call.made:
            return call
        received.header = call.header
        return replace(call, unsent=self._spread_arguments(call, received))

    def _try_going_live(self, call: ReceivedCall) -> None:
        if not (call.id and call.name) or call.freeform:
            return
        header, tool = resolve_header(call, self._context, self._changes)
        schema = tool.schema if tool else Schema()
        # A name that is no tool's may yet turn out to wrap a call.
        is_settled = not tool.freeform if tool else not (self._context.tools or self._context.stubs)
        if is_settled and call.prefix.is_safe(schema):
            call.header, call.live = self._ids.settle(header, "", made=False), True
            self._live_schema = schema

    def _spread_arguments(self, call: CheckedCall, received: ReceivedCall) -> str:
        """Rewrite as few held fragments as it takes to spell the arguments. Returns what none can carry.

        The fragments that already spell the start stay, and so do those that spell the end. The first
        of those between them takes the whole middle, and the others become empty.
        """
        rest = call.arguments[sum(map(len, received.sent)) :]
        pieces = list(received.held)
        received.held.clear()
        if not pieces:
            return rest
        leading, start = _agreeing((piece.text for piece in pieces[:-1]), rest)
        backwards = (piece.text[::-1] for piece in reversed(pieces[leading + 1 :]))
        trailing, length = _agreeing(backwards, rest[start:][::-1])
        rest = rest[start : len(rest) - length]
        for piece in pieces[leading : len(pieces) - trailing]:
            piece.rewrite(rest, call.rules, self._changes)
            rest = ""
        return ""


def _agreeing(texts: Iterable[str], whole: str) -> tuple[int, int]:
    """How many of `texts` spell the start of `whole`, and how long they are."""
    count = length = 0
    for text in texts:
        if not whole.startswith(text, length):
            break
        count, length = count + 1, length + len(text)
    return count, length

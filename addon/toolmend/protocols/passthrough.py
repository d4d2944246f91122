"""What takes over after a bug of ours: no text is lost, and no unchecked call gets through."""

from ..core import Failure, ReplyMachine, ReplyState
from ..rules import Rule
from ..wire.body import to_frame
from ..wire.frames import Frame
from . import Protocol

BUG = Failure(Rule.PROXY_ERROR, "toolmend hit a bug of its own, and withheld any tool call.")


class Passthrough:
    """Forwards events unread. It goes by their bytes alone, since the reader or the writer may be what broke."""

    def __init__(self, machine: ReplyMachine, protocol: Protocol) -> None:
        self._machine, self._protocol = machine, protocol

    def take_over(self, frame: Frame | None) -> None:
        """Send what the machine held, and the frame that it was reading."""
        machine, changes = self._machine, self._machine.workspace.changes
        had_ended = machine.state in (ReplyState.ENDED, ReplyState.ABORTED)
        if frame and changes.origins.bounds[-1:] == [changes.now + 1]:
            frame = None  # It has been written already.
        held = [raw for number, raw in machine.surrender() if not (frame and number == changes.now)]
        unsent = [*machine.output, *held, *([frame.raw] if frame else ())]
        machine.output.clear()
        if had_ended and not unsent:
            return
        is_unsafe = bool(machine.failure) or machine.has_calls or any(map(self._may_hold_call, unsent))
        unwanted = (*self._protocol.call_marks, *self._protocol.ending_marks) if is_unsafe else ()
        for raw in unsent:
            if not any(mark in raw for mark in unwanted):
                machine.forward_unread(raw)
        if is_unsafe:
            self.fail(BUG)

    def read(self, frame: Frame) -> None:
        if self._may_hold_call(frame.raw):
            self.fail(BUG)
        else:
            self._machine.forward_unread(frame.raw)

    def fail(self, failure: Failure) -> None:
        if self._machine.state is ReplyState.PASSTHROUGH:
            error = to_frame(self._protocol.error_document(failure), self._protocol.framing)
            self._machine.abort_unread(failure, error.raw)

    def _may_hold_call(self, raw: bytes) -> bool:
        return any(mark in raw for mark in self._protocol.call_marks)

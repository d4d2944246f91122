"""Takes frames to the machine, and keeps what goes wrong there from reaching the caller."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from . import jsontext
from .core import Continuation, Event, Failure, ReplyMachine, ReplyState, Workspace
from .core.state import UNDECIDED
from .fastpath import FastPath
from .limits import LimitError
from .protocols import Protocol
from .protocols.decoding import read_frame
from .protocols.model import Request
from .protocols.passthrough import BUG, Passthrough
from .rules import Rule
from .wire.frames import Frame, Framing

logger = logging.getLogger(__name__)


class Pipeline:
    def __init__(self, protocol: Protocol, request: Request, workspace: Workspace) -> None:
        reader = protocol.reader(request, workspace)
        writer = protocol.writer(request, workspace, reader)
        self.machine = ReplyMachine(workspace, reader, writer, partial(_encode, protocol.framing))
        self.fast_path = FastPath(self.machine)
        self._protocol = protocol
        self._unread: list[Frame] = []  # What followed a failed turn's ending, until that is written.
        self._workspace, self._passthrough = workspace, Passthrough(self.machine, protocol)

    def read(self, frames: Iterable[Frame]) -> None:
        for frame in frames:
            try:
                self._read(frame)
            except Exception as error:
                self._handle(error, frame)
                self._workspace.changes.now += not self._workspace.from_document

    def close(self) -> None:
        self.run(self.machine.close)

    def catch_up(self) -> None:
        try:
            self.fast_path.catch_up()
        except Exception as error:
            self._handle(error, None)

    def run(self, step: Callable[[], object]) -> None:
        """Do something to the machine, unless it has been aborted or can no longer be trusted."""
        try:
            self.fast_path.stop()
            if self.machine.state not in (ReplyState.ABORTED, ReplyState.PASSTHROUGH):
                step()
        except Exception as error:
            self._handle(error, None)

    def give_up(self, *, final: bool) -> None:
        self._decide(partial(self.machine.give_up, final=final))
        unread, self._unread = self._unread, []
        self.read(unread)

    def continue_with(self, later: "Pipeline", *, discarded_tokens: int) -> None:
        def write() -> None:
            turn, spent = self.machine.failed_turn, self.machine.reader.output_tokens + discarded_tokens
            document = self._protocol.assemble(later.machine.kept_events or ())
            text_sent = turn.text_sent if turn else ""
            self.machine.continue_with(Continuation(Rule.ASKED_AGAIN, document, spent=spent, text_sent=text_sent))

        self._decide(write)
        self._passthrough.fail(BUG)  # If that went wrong, no event is left to end the reply.

    def fail(self, failure: Failure) -> None:
        """Give the reply the error ending."""
        self.run(partial(self.machine.fail, failure))
        self._passthrough.fail(failure)

    def abandon(self, error: Exception) -> None:
        """End the reply: it is past a limit, or its bytes can no longer be followed."""
        self._handle(error, None)
        self._passthrough.fail(BUG)

    def _decide(self, step: Callable[[], None]) -> None:
        """End a failed turn. What that writes is put down to the event at which it failed."""
        changes = self._workspace.changes
        now, changes.now = changes.now, self.machine.failed_at
        self.run(step)
        changes.now = now

    def _read(self, frame: Frame) -> None:
        state = self.machine.state
        if state is ReplyState.PASSTHROUGH:
            self._passthrough.read(frame)
            self._workspace.changes.now += not self._workspace.from_document
        elif state is ReplyState.ABORTED:
            return
        elif state in UNDECIDED:
            self._unread.append(frame)
        elif self._workspace.from_document:  # All of a document counts as one event.
            read_frame(frame, self.machine)
        else:
            self.fast_path.read(frame)

    def _handle(self, error: Exception, frame: Frame | None) -> None:
        if isinstance(error, LimitError):
            self.fail(Failure(Rule.LIMIT_EXCEEDED, error.refusal))
        else:
            self.distrust(error, frame)

    def distrust(self, error: Exception, frame: Frame | None = None) -> None:
        """Stop using the reader and the writer, after a bug."""
        logger.error("toolmend has a bug; please report it", exc_info=error)
        with suppress(Exception):  # It may be what broke.
            self.fast_path.stop()
        self._workspace.changes.note(Rule.PROXY_ERROR, repr(error))
        self._passthrough.take_over(frame)


def _encode(framing: Framing, event: Event) -> bytes:
    return framing.encode(jsontext.to_bytes(event.data), event.name)

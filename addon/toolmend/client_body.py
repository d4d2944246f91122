"""Turns what the machine has written into the body that the client asked for: a stream, or one document."""

from . import jsontext
from .core import Failure, ReplyMachine, ReplyState
from .protocols import Protocol
from .rules import Rule
from .wire import body


class ClientBody:
    """With no request, `wants_stream` is None, and the client gets the mode that the upstream used."""

    def __init__(
        self, machine: ReplyMachine, protocol: Protocol, upstream: body.BodyReader, *, wants_stream: bool | None
    ) -> None:
        self._machine, self._protocol, self._upstream, self._wants_stream = machine, protocol, upstream, wants_stream
        self._workspace, self._changes = machine.workspace, machine.workspace.changes

    @property
    def _is_stream(self) -> bool:
        return not self._upstream.is_document if self._wants_stream is None else self._wants_stream

    def take_ready(self) -> bytes:
        """What can be sent now. A document cannot be sent in parts."""
        return self._take_events() if self._machine.output and self._wants_stream is not False else b""

    def take_rest(self) -> bytes:
        events = self._take_events()
        return events if self._is_stream else self._as_document(events)

    def check_mode(self) -> None:
        """Note it if the upstream answered in the other mode."""
        if self._is_stream == self._workspace.from_document and not self._machine.failure:
            self._changes.now = 0
            self._changes.note(Rule.WRONG_MODE)

    def _take_events(self) -> bytes:
        events = b"".join(self._machine.output)
        self._machine.output.clear()
        return events

    def _as_document(self, events: bytes) -> bytes:
        machine, changes = self._machine, self._changes
        changes.origins.bounds[:] = 0, 1
        if not machine.failure and changes.has(Rule.TRUNCATED_REPLY):  # A document cannot show that it is unfinished.
            machine.failure = Failure(Rule.TRUNCATED_REPLY, "The upstream's reply ended with no finish.")
        if machine.failure:
            return jsontext.to_bytes(self._protocol.error_document(machine.failure))
        if self._workspace.from_document and (not changes.has_changes or machine.state is ReplyState.PASSTHROUGH):
            return bytes(self._upstream.kept or b"")
        return jsontext.to_bytes(self._protocol.assemble(body.events_in(self._protocol.framing.split(events))))

"""One reply, from its first event to its ending. This alone changes its state, and lets events leave."""

from collections.abc import Callable, Sequence

from ..rules import Rule
from . import state
from .codec import ReplyReader, ReplyWriter
from .endings import Ending, Failure, Finish, Outcome, ReplyError
from .events import Event
from .state import READING, ReplyState, Trigger
from .workspace import Workspace


class ReplyMachine:
    def __init__(
        self, workspace: Workspace, reader: ReplyReader, writer: ReplyWriter, encode: Callable[[Event], bytes]
    ) -> None:
        self.state = ReplyState.OPEN
        self.failure: Failure | None = None
        self.outcomes: Sequence[Outcome] = ()  # What the client got of each choice, once the reply has ended.
        self.output: list[bytes] = []  # The caller takes it.
        self.workspace, self.reader, self._writer, self._encode = workspace, reader, writer, encode
        self._queue, self._changes = workspace.queue, workspace.changes

    @property
    def is_flowing(self) -> bool:
        """Whether the next event could leave at once."""
        return self.state in READING and not self._queue

    @property
    def has_calls(self) -> bool:
        return any(choice.calls for choice in self.reader.choices)

    def read(self, event: Event) -> None:
        if event.flaw:
            self._changes.edited(event, event.flaw)
        if self.state in READING:
            self._advance(self.reader.read, event)
        else:
            self.reader.read_late(event)
        self._send_ready(event)

    def read_comment(self, event: Event) -> None:
        self._queue.send(event)
        self._send_ready(event)

    def read_end_marker(self, event: Event) -> None:
        if self.state in READING:
            self._advance(self.reader.read_end_marker, event)
            self._drain()
        else:
            self._changes.drop(event, Rule.DONE_MARKER)

    def read_damaged(self, event: Event, failure: Failure) -> None:
        if self.state in READING:
            self.fail(failure)
        else:
            self._changes.drop(event, Rule.DATA_AFTER_END)

    def read_already_sent(self, event: Event) -> None:
        """Let the reader and the writer see a run of events whose text the core has taken, and the client has."""
        start = len(self.output)
        self.workspace.intake.already_taken = True
        try:
            self.read(event)
        finally:
            self.workspace.intake.already_taken = False
            del self.output[start:]

    def close(self) -> None:
        """The body has ended cleanly."""
        if self.state in READING:
            self._advance(self.reader.read_end_of_body)
        self._queue.close()
        self._drain()

    def fail(self, failure: Failure) -> None:
        """Send the text that is held, no call, and the error ending."""
        if self.state in READING:
            self._move(Trigger.TURN_FAILS)
        self.failure = failure
        self._changes.has_changes = True
        self._changes.note(failure.rule, failure.message)
        for choice in self.reader.choices:
            choice.withhold()
        self._writer.withdraw(failure.rule)
        self._writer.write_error(failure)
        self._queue.close()
        self._drain()
        self._move(Trigger.ERROR_WRITTEN)

    def keep_alive(self) -> None:
        self._changes.note(Rule.KEEP_ALIVE)
        self._write(self._writer.keep_alive(ended=self.state is ReplyState.ENDED), ())

    def surrender(self) -> list[tuple[int, bytes]]:
        """Stop, after a bug. Returns the events that were held, as they came, each with its number."""
        self._move(Trigger.BUG)
        waiting = self._queue.surrender()
        return [(event.number, raw) for event, run in waiting for raw in (event.raw or self._encode(event), *run)]

    def abort_unread(self, failure: Failure, raw: bytes) -> None:
        """Write an error ending that was made without the writer, which may be what broke."""
        self.failure = failure
        self.forward_unread(raw)
        self._move(Trigger.ERROR_WRITTEN)

    def forward_unread(self, raw: bytes) -> None:
        self.output.append(raw)
        self._changes.origins.add(self._changes.now)

    def _move(self, trigger: Trigger) -> None:
        self.state = state.after(self.state, trigger)

    def _advance(self, read: Callable[..., Sequence[Ending] | None], *event: Event) -> None:
        """Let the reader read, and end the reply if that is what it found."""
        try:
            endings = read(*event)
            if self.state is ReplyState.OPEN and any(choice.has_live_call for choice in self.reader.choices):
                self._move(Trigger.CALL_GOES_LIVE)
            if endings is None:
                return
            outcomes = [choice.check(ending) for choice, ending in zip(self.reader.choices, endings, strict=True)]
        except ReplyError as error:
            self.fail(error.failure)
        else:
            self._end(endings, outcomes)

    def _end(self, endings: Sequence[Ending], outcomes: Sequence[Outcome]) -> None:
        checked = zip(self.reader.choices, endings, outcomes, strict=True)
        self.outcomes = [choice.release(ending, outcome) for choice, ending, outcome in checked]
        self._writer.write_ending(self.outcomes)
        passed = [call.received for outcome in self.outcomes for call in outcome.calls if not call.made]
        if all(outcome.finish is Finish.NORMAL for outcome in self.outcomes):
            passed.append(None)
        self._queue.end(set(passed))
        self._move(Trigger.ENDING_WRITTEN)

    def _send_ready(self, latest: Event) -> None:
        self._drain()
        if self._queue and (pair := self._queue.count_held(len(latest.raw))):
            head, last = pair
            if self._writer.can_merge(head, last) and any(choice.merge(head, last) for choice in self.reader.choices):
                self._queue.merge_last()
                self._writer.prepare(last)

    def _drain(self) -> None:
        self._queue.drain(self._writer.prepare, self._write)

    def _write(self, event: Event, run: Sequence[bytes]) -> None:
        if event.changed:
            self.output.append(self._encode(event))
        else:
            self.output += (event.raw, *run)
        merged = event.changed and run
        self._changes.origins.add(event.number, 1 if merged else event.count)
        if merged:
            self._changes.note(Rule.EVENTS_MERGED, event=event)

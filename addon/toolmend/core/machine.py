"""One reply, from its first event to its ending. This alone changes its state, and lets events leave."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..jsontext import Json
from ..rules import Rule
from . import diagnosis, state
from .codec import ReplyReader, ReplyWriter
from .endings import Ending, Failure, Finish, Outcome, ReplyError
from .events import Event
from .failures import Continuation, FailedTurn, FailureReason
from .state import READING, ReplyState, Trigger
from .workspace import Workspace

type _Checked = Sequence[tuple[Ending, Outcome]]  # One for each choice.


class ReplyMachine:
    def __init__(
        self, workspace: Workspace, reader: ReplyReader, writer: ReplyWriter, encode: Callable[[Event], bytes]
    ) -> None:
        self.state = ReplyState.OPEN
        self.failed_turn: FailedTurn | None = None  # While the caller decides.
        self.failed_at = 0  # The number of the event at which the turn failed.
        self.upstream_error: Json | None = None  # The event in which the upstream reported a failure.
        self.failure: Failure | None = None  # Once the error ending has been written.
        self.outcomes: Sequence[Outcome] = ()  # Once the ending has: what the client got of each choice.
        self.output: list[bytes] = []  # The caller takes it.
        self.kept_events: list[Json] | None = None  # If this is a list, it gets all that leaves.
        self.workspace, self.reader, self.writer, self._encode = workspace, reader, writer, encode
        self._queue, self._changes, self._policy = workspace.queue, workspace.changes, workspace.policy
        self._unwritten: Failure | _Checked = ()  # The ending that a failed turn has earned.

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
        else:
            self._changes.drop(event, Rule.DONE_MARKER)

    def read_unreadable(self, event: Event, failure: Failure) -> None:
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
        except Exception:
            self._queue.surrender()  # It holds only this run, which must not be sent twice.
            raise
        finally:
            self.workspace.intake.already_taken = False
            del self.output[start:]

    def close(self) -> None:
        """The body has ended cleanly."""
        if self.state in READING:
            self._advance(self.reader.read_end_of_body)
        if self.state is ReplyState.ENDED:
            self._queue.close()
            self._drain()

    def note_break(self, reason: str) -> None:
        """The connection broke. The turn has failed, unless it was giving an answer, which the client can judge."""
        choices = self.reader.choices
        is_answer = not self.has_calls and any(choice.has_answer and not choice.recovered.failure for choice in choices)
        if self._policy.defers and self._could_call() and not is_answer:
            self.fail(Failure(Rule.CONNECTION_BROKEN, reason))
        else:
            self._changes.note(Rule.CONNECTION_BROKEN, reason)

    def fail(self, failure: Failure) -> None:
        """The reply cannot go on as it is."""
        if self.state in READING and self.recover_from(failure):
            return
        self._changes.note(failure.rule, failure.message)
        if self.state in READING:
            self._fail_turn(diagnosis.reason_for_failure(failure), failure)
        else:
            self._write_error(failure)

    def recover_from(self, failure: Failure) -> bool:
        """End the reply with the calls that the server's error quotes, if it quotes whole ones and they are all."""
        if not failure.quotes or self.has_calls or not self._could_call():
            return False
        if calls := self.reader.only_choice().calls_quoted_in(failure.quotes):
            self._move(Trigger.TURN_FAILS)
            self._changes.note(Rule.CALL_IN_ERROR, failure.message)
            self.continue_with(Continuation(Rule.CALL_IN_ERROR, calls=calls))
            self.outcomes = [Outcome(Finish.NORMAL, calls)]
        return bool(calls)

    def give_up(self, *, final: bool = False) -> None:
        """Write the ending that the failed turn has earned."""
        if isinstance(self._unwritten, Failure):
            self._write_error(replace(self._unwritten, is_final=final))
        else:
            self._write_ending(self._unwritten)

    def continue_with(self, continuation: Continuation) -> None:
        """End the failed turn with other content."""
        state.after(self.state, Trigger.CONTINUED)  # Refuse before anything is written.
        self._changes.muted = {*self._changes.muted, Rule.EVENT_MISSING}  # What is still open was cut short.
        self._changes.note(continuation.rule)
        self.reader.only_choice().give_way()
        self.writer.withdraw(continuation.rule)
        self.writer.write_continuation(continuation)
        self._queue.close()
        self._drain()
        self._move(Trigger.CONTINUED)

    def keep_alive(self) -> None:
        self._changes.note(Rule.KEEP_ALIVE)
        self._write(self.writer.keep_alive(), ())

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
        self.state, self.failed_turn = state.after(self.state, trigger), None

    def _advance(self, read: Callable[..., Sequence[Ending] | None], *event: Event) -> None:
        """Let the reader read, and end the reply if that is what it finds."""
        try:
            endings = read(*event)
            checked = self._check(endings) if endings else ()
        except ReplyError as error:
            self.fail(error.failure)
            return
        self._commit_if_live()
        if checked:
            self._end(checked)

    def _check(self, endings: Sequence[Ending]) -> _Checked:
        return [(ending, choice.check(ending)) for choice, ending in zip(self.reader.choices, endings, strict=True)]

    def _commit_if_live(self) -> None:
        if self._queue.has_live_call and self.state is ReplyState.OPEN:
            self._move(Trigger.CALL_GOES_LIVE)

    def _could_call(self) -> bool:
        """Whether this is the one choice of a turn in which the model may call a tool."""
        context = self.workspace.context
        return bool(context.tools) and context.permitted != frozenset() and len(self.reader.choices) <= 1

    def _end(self, checked: _Checked) -> None:
        choice, (ending, outcome) = self.reader.choices[0], checked[0]
        ending = ending if self._policy.expects_output else replace(ending, may_be_empty=True)
        reason = diagnosis.reason_for_outcome(choice, ending, outcome) if self._could_call() else None
        if reason is None:
            self._write_ending(checked)
        elif failure := diagnosis.error_for(reason, choice):
            self._changes.note(failure.rule, failure.message)
            self._fail_turn(reason, failure)
        else:
            if rule := diagnosis.finding_for(reason, choice, asks_again=self._policy.defers):
                self._changes.note(rule)
            self._fail_turn(reason, checked)

    def _fail_turn(self, reason: FailureReason | None, unwritten: Failure | _Checked) -> None:
        self._commit_if_live()
        self._move(Trigger.TURN_FAILS)
        if isinstance(unwritten, Failure) and unwritten.cause:
            self.upstream_error = unwritten.cause.data
        self._unwritten, self.failed_at = unwritten, self._changes.now
        if reason and self._policy.defers and self._could_call():
            is_live, is_stateful = self.state is ReplyState.FAILED_COMMITTED, self.reader.is_stateful
            self.failed_turn = diagnosis.describe(reason, self.reader.choices, is_live=is_live, is_stateful=is_stateful)
        else:
            self.give_up()

    def _write_ending(self, checked: _Checked) -> None:
        self.outcomes = [choice.release(*each) for choice, each in zip(self.reader.choices, checked, strict=True)]
        self.writer.write_ending(self.outcomes)
        passed = {call.received for outcome in self.outcomes for call in outcome.calls if not call.made}
        if all(outcome.finish is Finish.NORMAL for outcome in self.outcomes):
            passed.add(None)  # Calls that are not ours to check.
        self._queue.end(passed)
        self._drain()
        self._move(Trigger.ENDING_WRITTEN)

    def _write_error(self, failure: Failure) -> None:
        """Send the text that is held, no call, and the error."""
        self.failure, self._changes.has_changes = failure, True
        for choice in self.reader.choices:
            choice.withhold()
        self.writer.withdraw(failure.rule)
        self.writer.write_error(failure)
        self._queue.close()
        self._drain()
        self._move(Trigger.ERROR_WRITTEN)

    def _send_ready(self, latest: Event) -> None:
        self._drain()
        if self._queue and (pair := self._queue.count_held(len(latest.raw))):
            head, last = pair
            if self.writer.can_merge(head, last) and any(choice.merge(head, last) for choice in self.reader.choices):
                self._queue.merge_last()
                self.writer.prepare(last)

    def _drain(self) -> None:
        self._queue.drain(self.writer.prepare, self._write)

    def _write(self, event: Event, run: Sequence[bytes]) -> None:
        if event.changed:
            self.output.append(self._encode(event))
        else:
            self.output += (event.raw, *run)
        merged = event.changed and run
        self._changes.origins.add(event.number, 1 if merged else event.count)
        if merged:
            self._changes.note(Rule.EVENTS_MERGED, event=event)
        if self.kept_events is not None:
            self.kept_events.append(event.data)

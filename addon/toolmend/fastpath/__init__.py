"""Forwards an event that differs from the one before only in its text, without reading it in full.

Nearly every event of a stream is such a one. No repair is decided here, and no protocol is known:

1. When the machine has treated two like events alike, they give an `EventTemplate`.
2. An event that fits the template is forwarded as they were, if the core says that its text can pass.
3. Before the machine reads anything else, it is caught up: it reads the whole run as one event that
   holds all the text, and what it writes for that is discarded. So its state and its findings are
   those that it would have reached event by event.
4. Any other event may change what the machine does next. So the template then rests, until the
   machine has treated another event exactly as the template would have.
"""

from collections.abc import Callable

from ..core import ReplyMachine
from ..core.intake import TextField
from ..protocols.decoding import read_frame
from ..rules import Rule
from ..wire.frames import Frame
from .learning import learn
from .template import EventTemplate, TemplateSample

# Learning costs as much as reading a dozen events. So a short reply gets none, and a long one a bounded share.
_FIRST_LESSON = 12
_FREE_LESSONS = 3
_EVENTS_PER_LESSON = 48


class FastPath:
    def __init__(self, machine: ReplyMachine) -> None:
        self.forward: Callable[[bytes], bytes] = _decline  # What the client gets for one whole event, or nothing.
        self._machine, self._changes, self._intake = machine, machine.workspace.changes, machine.workspace.intake
        self._template: EventTemplate | None = None
        self._previous: TemplateSample | None = None  # The event before this one, if it could be learnt from.
        self._lessons = 0

    @property
    def events_read(self) -> int:
        return self._changes.now + (len(self._template.texts) if self._template else 0)

    def read(self, frame: Frame) -> None:
        """Give the frame to the machine, unless it can be forwarded."""
        if out := self.forward(frame.raw):
            self._machine.output.append(out)
            return
        self.stop()
        if self._changes.now < _FIRST_LESSON or not self._machine.is_flowing:
            read_frame(frame, self._machine)
            self._previous = None
        else:
            self._consider(self._read_as_sample(frame))
        self._changes.now += 1

    def catch_up(self) -> None:
        """Let the machine see the events that were forwarded."""
        if self._template and self._template.texts:
            run, self._previous = self._template.take_run(self._changes.now)
            try:
                self._machine.read_already_sent(run)
            finally:
                self._changes.now += run.count

    def stop(self) -> None:
        """Something else is about to happen to the machine."""
        self.forward = _decline
        self.catch_up()

    def _read_as_sample(self, frame: Frame) -> TemplateSample | None:
        """Returns the event if it had one text, and left at once as one event."""
        output, start = self._machine.output, len(self._machine.output)
        fields: list[TextField] = []
        self._intake.watched = fields
        try:
            event = read_frame(frame, self._machine)
        finally:
            self._intake.watched = None
        is_simple = len(fields) == 1 and len(output) == start + 1 and self._machine.is_flowing
        # Where the framing is faulty, an event's own bytes do not show that it has ended.
        is_delimited = event.flaw in (None, Rule.SSE_SPELLING) and frame.raw.endswith(b"\n")
        return (
            TemplateSample(frame.raw, frame.name, output[-1], event, fields[0]) if is_simple and is_delimited else None
        )

    def _consider(self, sample: TemplateSample | None) -> None:
        previous, self._previous = self._previous, sample
        if sample is None:
            return
        if self._template and self._template.resume(sample):
            self.forward = self._template.apply
        elif previous and self._lessons < _FREE_LESSONS + self._changes.now // _EVENTS_PER_LESSON:
            self._lessons += 1
            if template := learn(previous, sample, self._template):
                self._template, self.forward = template, template.apply


def _decline(raw: bytes) -> bytes:
    return b""

"""One choice of a reply: its text, its calls, and what becomes of them at the end.

`check` decides, and changes no event, so that one failed choice can still hold back the calls of all
the others. `release`, `withhold` or `give_way` then writes the decision into the held events.
"""

from collections.abc import Sequence
from dataclasses import replace

from .. import jsontext
from ..jsontext import Json
from ..limits import LimitError
from ..markup import FailedLeak, Recovered, Recovery, Span, calls_in_error
from ..rules import Rule
from .calls.checked import CheckedCall
from .calls.checks import CallChecker
from .calls.received import ReceivedCall
from .calls.router import CallRouter
from .calls.sender import CallSender
from .endings import Ending, Failure, Finish, Label, Outcome, ReplyError
from .events import Event
from .held import merge_last_two
from .text import TextFilter
from .workspace import Workspace


class ChoiceState:
    def __init__(self, workspace: Workspace) -> None:
        context, changes, queue = workspace.context, workspace.changes, workspace.queue
        self.router = CallRouter(context, changes)
        self._changes, self._intake, self._may_go_live = changes, workspace.intake, workspace.policy.live
        self._sender = CallSender(context, changes, queue, workspace.ids)
        self._checker = CallChecker(context, changes, blank_is_valid=workspace.policy.blank_is_valid)
        # With no tools on offer, the client may be parsing markup itself.
        self._text = TextFilter(context, changes, queue) if context.tools else None
        self._recovered: Recovered | None = None
        self._context, self._doubts_bare_json = context, workspace.policy.doubts_bare_json
        self.has_other_output = False  # Such as a refusal, audio, or a tool that the server ran. A reader sets it.

    @property
    def calls(self) -> list[ReceivedCall]:
        return self.router.calls

    @property
    def has_live_call(self) -> bool:
        return bool(self.router.calls) and self.router.calls[0].live

    @property
    def holds_text(self) -> bool:
        return bool(self._text and self._text.held)

    @property
    def recovered_from_reasoning(self) -> bool:
        return bool(self._recovered and any(found.in_reasoning for found in self._recovered.calls))

    @property
    def recovered(self) -> Recovered:
        """What the text holds. Asking ends the text: unless its check has passed, the reply counts as cut."""
        if self._recovered is None:
            self._recovered = self._text.finish(whole=False, native=()) if self._text else Recovered()
        return self._recovered

    @property
    def is_doubtful(self) -> bool:
        """Whether the text is a call only if the model confirms it."""
        return self._doubts_bare_json and self.recovered.markerless

    @property
    def has_answer(self) -> bool:
        return self.has_other_output or not self.recovered.is_silent

    @property
    def text_before_last_word(self) -> str:
        """The text without an end that was meant as a call."""
        return self._text.text_under(self.recovered.spans_if_dropped) if self._text else ""

    def would_answer(self, more_text: str) -> bool:
        """Whether the client would see an answer if this followed. It would not inside an open think block."""
        recovery = Recovery(self._context, lambda rule: True)
        try:
            recovery.content(self.text_before_last_word + more_text)
            return not recovery.finish(whole=True, native=()).is_silent
        except LimitError:
            return False

    def add_text(self, event: Event, holder: Json, key: str) -> bool:
        """Read the text at `holder[key]`. Returns whether any visible text can now be sent."""
        text = self._text
        is_new = self._intake.admits(holder, key, text.recovery.lets_pass if text else _take_any)
        if text and is_new:
            return text.add(event, holder, key)
        if text:
            text.passed.append(holder[key])
        return True

    def add_reasoning(self, holder: Json, key: str) -> None:
        """Read the reasoning at `holder[key]`, which is never held or edited."""
        text = self._text
        if self._intake.admits(holder, key, text.recovery.absorb_reasoning if text else _take_any) and text:
            text.recovery.reasoning(holder[key])

    def add_unread(self, holder: Json, key: str) -> None:
        """Pass by a text that concerns only the server, such as the input of a tool that it runs."""
        self._intake.admits(holder, key, _take_any)

    def add_arguments(self, call: ReceivedCall, event: Event, holder: Json, key: str) -> None:
        """Read the fragment at `holder[key]`."""
        if self._intake.admits(holder, key, call.let_pass):
            may_go_live = self._may_go_live and call is self.router.calls[0] and not self.holds_text
            self._sender.add(call, event, holder, key, may_go_live=may_go_live)

    def take_reasoning(self) -> str:
        """The text that has turned out to be reasoning since the last time."""
        if not (self._text and self._text.moved):
            return ""
        moved, self._text.moved = self._text.moved, []
        return "".join(moved)

    def merge(self, head: Event, last: Event) -> bool:
        """Move the text of `last` into `head`, if both are held for one text or call. Returns whether they are."""
        if self._text and self._text.merge(head, last):
            return True
        return any(merge_last_two(call.held, head, last) for call in reversed(self.calls))

    def check(self, ending: Ending) -> Outcome:
        """Decide what the client gets. Raises ReplyError if that is the error ending."""
        if ending.finish not in (Finish.NORMAL, Finish.PAUSED):
            return self._cut_short(ending.finish)
        paused = ending.finish is Finish.PAUSED
        if ending.at_limit and not paused and self.calls and _has_only_header(self.calls[-1]):
            return self._cut_short(Finish.LENGTH)
        at_limit = ending.at_limit or paused
        try:
            calls, dropped = self._checker.check_all(self.calls)
        except ReplyError as error:
            if at_limit and error.failure.rule is Rule.TRUNCATED_CALL:
                return self._cut_short(Finish.LENGTH)
            raise
        if self._text:
            twins = [(call.header.name, jsontext.object_in(call.arguments or "{}")) for call in calls]
            self._recovered = recovered = self._text.finish(whole=bool(calls) or not at_limit, native=twins)
            if at_limit and not calls and recovered.failure is FailedLeak.CUT:
                return Outcome(Finish.LENGTH)
            if not self.is_doubtful:
                calls += map(self._checker.adopt, recovered.calls)
        if self._changes.has(Rule.INVALID_UTF8) and any(
            "\ufffd" in call.header.name + call.arguments for call in calls
        ):
            message = "The upstream's tool call holds bytes that are not UTF-8, so toolmend withheld it."
            raise ReplyError(Rule.INVALID_UTF8, message)
        return Outcome(Finish.NORMAL, calls, dropped)

    def release(self, ending: Ending, outcome: Outcome) -> Outcome:
        """Write the checked text and calls into their events. Returns the outcome with its ids and its finish."""
        if self.is_doubtful:
            self._changes.note(Rule.MARKUP_LOOKALIKE, "The call has no marker, and the model did not confirm it.")
        if outcome.calls:
            self._apply(self.recovered.spans)
        else:
            self.withhold()
        calls = [self._sender.release(call) for call in outcome.calls]
        if outcome.finish is Finish.CUT:
            self._changes.note(Rule.TRUNCATED_REPLY)
        return replace(outcome, calls=calls, relabel=self._relabel(ending, outcome.finish, calls))

    def withhold(self) -> None:
        """Give up on every call. Held text stays in its events, as it came."""
        self._apply(self.recovered.spans_if_kept if self.recovered.calls else self.recovered.spans)

    def give_way(self) -> None:
        """Give up on every call, and on a last word that was meant as one: something else takes their place."""
        self._apply(self.recovered.spans_if_dropped)

    def calls_quoted_in(self, texts: Sequence[str]) -> list[CheckedCall]:
        """The whole calls in the texts of a parser's error, ready to be sent."""
        found = calls_in_error(texts, self._context)
        if not found or not self._changes.allows(Rule.CALL_IN_ERROR):
            return []
        return [self._sender.release(self._checker.adopt(call)) for call in found]

    def _apply(self, spans: Sequence[Span]) -> None:
        if self._text and self._text.held:
            self._text.apply(spans)

    def _cut_short(self, finish: Finish) -> Outcome:
        """No call runs. The upstream's own finish can say why, unless the client already has a part of one."""
        if not self.calls or (finish in (Finish.LENGTH, Finish.FILTERED) and not self.has_live_call):
            return Outcome(finish)
        rule = Rule.FINISH_UNKNOWN if finish is Finish.UNKNOWN else Rule.TRUNCATED_CALL
        message = f"The upstream's reply {finish.value} during a tool call, so toolmend withheld the call."
        raise ReplyError.of(Failure(rule, message, finish=finish))

    def _relabel(self, ending: Ending, finish: Finish, calls: list[CheckedCall]) -> tuple[Label, Rule] | None:
        """The finish that fits what the client gets, if the upstream's does not."""
        if ending.finish is not Finish.NORMAL:
            return None
        if finish is Finish.LENGTH:
            return Label.LENGTH, Rule.TRUNCATED_CALL
        if ending.says_calls:
            is_false = not calls and self._changes.allows(Rule.FINISH_WITHOUT_CALLS)
            return (Label.STOP, Rule.FINISH_WITHOUT_CALLS) if is_false else None
        if all(call.received and call.received.from_code for call in calls):
            return None
        if not self.calls:
            return Label.CALLS, calls[0].rules[0]
        return None if ending.may_stop else (Label.CALLS, Rule.FINISH_WRONG)


def _take_any(text: str) -> bool:
    return True


def _has_only_header(call: ReceivedCall) -> bool:
    return not (call.prefix.begun or any(call.copies) or call.freeform)

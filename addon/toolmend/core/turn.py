"""One choice of a reply: its text, its calls, and when each may be sent.

    reading ──check(finish)──> checked ──release()──> the calls and the text go out
       │                          │
       └────────withhold()────────┴─────────────────> only the text goes out

Checking changes no event, so one failed choice can still hold back the calls of all the others.
"""

from collections.abc import Callable
from dataclasses import dataclass

from .. import jsontext
from ..context import RequestContext
from ..jsontext import Json
from ..markup import Recovered
from ..rules import Rule
from ..schema import Schema
from .call import Call
from .checks import CallRefusedError, Checker
from .endings import Failure, Finish, Outcome
from .events import Event, Ledger, Piece
from .ids import Ids
from .roster import Roster
from .text import Text

LIVE_AFTER = 256  # Characters of arguments. Shorter calls are held whole, which keeps every repair open.


@dataclass(frozen=True)
class Policy:
    live: bool = True  # Whether a long call may be sent as it arrives.
    blank_is_valid: bool = False  # Whether the protocol spells "no arguments" as no text at all.


class Turn:
    def __init__(self, context: RequestContext, ledger: Ledger, ids: Ids, policy: Policy) -> None:
        self.roster = Roster(context, ledger)
        self.tainted = False  # Some of its bytes were not UTF-8.
        self._context, self._ledger, self._ids, self._policy = context, ledger, ids, policy
        # With no tools on offer, the client may be parsing markup itself.
        self._text = Text(context, ledger) if context.tools else None
        self._checker = Checker(context, ledger, blank_is_valid=policy.blank_is_valid)
        self._recovered: Recovered | None = None

    @property
    def holds_text(self) -> bool:
        return bool(self._text and self._text.held)

    @property
    def dropped(self) -> dict[Call, Rule]:
        """The upstream's calls that the check found to be no calls of their own."""
        return self._checker.dropped

    @property
    def recovered_from_reasoning(self) -> bool:
        return bool(self._recovered and any(found.in_reasoning for found in self._recovered.calls))

    def add_reasoning(self, text: str) -> None:
        if self._text:
            self._text.recovery.reasoning(text)

    def add_text(self, event: Event, holder: Json, key: str) -> bool:
        """Read the text at `holder[key]`. Returns whether any visible text can now be sent."""
        return self._text.add(event, holder, key) if self._text else True

    def taker(self, *, reasoning: bool) -> Callable[[str], bool]:
        """A function that takes text only if there is nothing to decide about it, and says whether it did."""
        if self._text is None:
            return lambda text: True
        return self._text.recovery.absorb_reasoning if reasoning else self._text.recovery.lets_pass

    def take_reasoning(self) -> str:
        """The text that has turned out to be reasoning since the last time."""
        if not (self._text and self._text.moved):
            return ""
        moved, self._text.moved = self._text.moved, []
        return "".join(moved)

    def add_arguments(self, call: Call, event: Event, holder: Json, key: str) -> bool:
        """Read the fragment at `holder[key]`. Returns whether the call goes live with it."""
        text = holder[key]
        if call.let_pass(text):
            return False
        if not call.freeform and (escaped := call.progress.feed(text)) != text:
            holder[key] = escaped
            self._ledger.change(event, Rule.ARGUMENTS_INVALID_JSON)
        call.fragments.append(text)
        if call.copies and text.strip() not in ("", "{}"):
            call.copies.clear()  # Fragments win over whatever was stated before them.
        Piece(call.held, event, holder, key)
        call.held_size += len(text)
        goes_live = not call.live and self._may_go_live(call)
        if goes_live:
            call.live = True
            self._ids.settle(call, self._ledger)
        if call.live and self._is_safe(call):
            call.release_held()
        return goes_live

    def check(self, finish: Finish, *, at_limit: bool = False) -> Outcome:
        """Decide the ending. `at_limit` says that the reply used all the tokens it was allowed."""
        native = self.roster.calls
        if paused := finish is Finish.PAUSED:
            finish, at_limit = Finish.NORMAL, False
        if finish is not Finish.NORMAL:
            return self._cut_short(finish)
        if at_limit and native and not (native[-1].progress.begun or any(native[-1].copies) or native[-1].freeform):
            return self._cut_short(Finish.LENGTH)
        try:
            calls = self._checker.check(native)
        except CallRefusedError as refusal:
            if (at_limit or paused) and refusal.failure.rule is Rule.TRUNCATED_CALL:
                return self._cut_short(Finish.LENGTH)
            return Outcome(finish, failure=refusal.failure)
        if self._text:
            twins = [(call.name, jsontext.object_in(call.arguments or "{}")) for call in calls]
            self._recovered = self._text.finish(whole=not (at_limit or paused) or bool(calls), native=twins)
            if at_limit and not calls and any(why.rule is Rule.MARKUP_CUT_SHORT for why in self._recovered.refusals):
                return Outcome(Finish.LENGTH)
            calls += map(self._checker.adopt, self._recovered.calls)
        if self.tainted and any("\ufffd" in call.name + call.arguments for call in calls):
            message = "The upstream's tool call holds bytes that are not UTF-8, so toolmend withheld it."
            return Outcome(finish, failure=Failure(Rule.INVALID_UTF8, message))
        return Outcome(finish, calls)

    def release(self, outcome: Outcome) -> dict[Call, str]:
        """Write the checked calls and text into their events. Returns the arguments that need a new event."""
        if self._text:
            self._recovered = self._recovered or self._text.finish(whole=False, native=())
            self._text.apply(self._recovered.spans)
        unsent = {}
        for call in outcome.calls:
            if not call.live:
                self._ids.settle(call, self._ledger)
            in_one = Rule.ARGUMENTS_UNREADABLE in call.rules
            if not call.made and (rest := call.spread_arguments(self._ledger, in_one=in_one)):
                unsent[call] = rest
        return unsent

    def withhold(self) -> None:
        """Give up on every call. Held text stays in its events, as it came."""
        if self._text and self._recovered is None:
            self.release(Outcome(Finish.CUT))

    def _cut_short(self, finish: Finish) -> Outcome:
        calls = self.roster.calls
        if not calls or (finish in (Finish.LENGTH, Finish.FILTERED) and not calls[0].live):
            return Outcome(finish)
        rule = Rule.FINISH_UNKNOWN if finish is Finish.UNKNOWN else Rule.TRUNCATED_CALL
        message = f"The upstream's reply {finish.value} during a tool call, so toolmend withheld the call."
        return Outcome(finish, failure=Failure(rule, message))

    def _may_go_live(self, call: Call) -> bool:
        if not self._policy.live or call.held_size < LIVE_AFTER or call is not self.roster.calls[0]:
            return False
        if not (call.id and call.name) or call.freeform or self.holds_text:
            return False
        if call.tool is None:
            self._checker.settle_name(call)
        return not (call.tool and call.tool.freeform) and self._is_safe(call)

    def _is_safe(self, call: Call) -> bool:
        return call.progress.is_safe(call.tool.schema if call.tool else _UNKNOWN_SCHEMA)


_UNKNOWN_SCHEMA = Schema()

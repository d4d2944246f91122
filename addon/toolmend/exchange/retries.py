"""Decides what to do about a failed turn: ask again, leave that to the client, or stop.

Failures are counted for a conversation, over toolmend's tries and the client's. A client that sends its request
again may add a nudge or a tool's error, so a request belongs to a failed turn if it has that turn's prompts, and
at most a few more. Once the count is full, anything more is the user's new start.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from ..core import FailedTurn, FailureReason
from ..limits import MIB
from ..normalizer import BareJson, Normalizer
from ..protocols.model import Request
from ..rules import Rule
from .policy import Policy
from .requests import Scope
from .requests.cache import BoundedCache

MOST_FAILURES = 3  # In a row, on one conversation.
_FAILURE_SECONDS = 600  # After this long, a request is the user's new start and not the client's retry.
_ADDED_PROMPTS = 2
_TURN_BYTES = 300
# With no proxy the client would go on retrying these, so toolmend never makes them final.
_SERVERS_OWN = frozenset({FailureReason.BROKEN, FailureReason.PARSER_FAILED})

type _TurnKey = int  # A hash of its prompts.

NOTES = {
    FailureReason.EMPTY: "Your last reply had no text and no tool call, so nothing ran. "
    "Call one of the tools by its exact name, or answer in words.",
    FailureReason.PROMISED_CALL: "Your last reply ended as if it called a tool, but no call arrived, so nothing ran. "
    "Make the call now.",
    FailureReason.TOKEN_LIMIT: "Your last reply reached the token limit before it was complete, so nothing ran. "
    "Try again with less: think briefly, and split long content over several calls.",
    FailureReason.CUT_CALL: "Your last tool call was cut off, so nothing ran. Send the whole call again.",
    FailureReason.UNREADABLE_CALL: "Your last tool call could not be read, so nothing ran. "
    "Send it again with the tool's name and valid arguments, and escape quotes and backslashes inside JSON strings.",
    FailureReason.UNKNOWN_TOOL: "Your last reply called a tool that does not exist, so nothing ran. "
    "Call one of the tools by its exact name, or answer in words.",
    FailureReason.BARE_JSON: "Your last reply looks like a tool call, but nothing ran. If you meant to run the tool, "
    'make the call now. If it was an answer or an example, do not repeat it: say only "done".',
    FailureReason.PARSER_FAILED: "The server could not parse your last tool call, so nothing ran. "
    "Send it again, in exactly the format that you were given.",
}
# The model has nothing to correct, and needs this only so that it does not say its text twice.
INTERRUPTED = "Your last reply was interrupted, so nothing ran. Go on from where it stopped."


class Decision(Enum):
    ASK = auto()
    GIVE_UP = auto()  # The client gets the first try's ending, and may send its request again.
    STOP = auto()  # The same, but an error says that it is final.


@dataclass(frozen=True)
class _Failures:
    count: int = 0
    when: float = 0.0
    was_live: bool = False  # A call failed that the client had a part of.
    note: str = ""  # What the model could therefore not be told.


class RetryMemory:
    """What outlasts a request."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock = clock
        self.failures = BoundedCache[dict[_TurnKey, _Failures]](MIB, clock)  # By scope, then by turn.
        self.calls_in_bare_json = BoundedCache[bool](MIB, clock)  # By scope.


class Retries:
    """The decisions for one of the client's requests."""

    def __init__(self, memory: RetryMemory, scope: Scope, request: Request, policy: Policy) -> None:
        self._memory, self._scope, self._request, self._policy = memory, scope, request, policy
        self._asks_left = policy.retries
        self._is_on = policy.retries > 0 and bool(request.context.tools)
        self._turn, self._failures = self._recall() if self._is_on else (None, _Failures())
        self.trusts_bare_json = bool(memory.calls_in_bare_json.get(scope))

    @property
    def follows_live_call(self) -> bool:
        return self._failures.was_live

    @property
    def owed_note(self) -> str:
        return self._failures.note if self._policy.adds_notes else ""

    def decide(self, first: FailedTurn, latest: FailedTurn) -> Decision:
        """`first` is the try that the client's reply began with. `latest` has just failed, and may be the same."""
        if not self._is_on:
            return Decision.GIVE_UP
        if latest.reason is FailureReason.UPSTREAM_ERROR:  # Such as an overload. The client knows how long to wait.
            if first.call_is_live:
                self._remember(self._failures.count, first)
            return Decision.GIVE_UP
        if first.reason is not FailureReason.BARE_JSON:  # That may well be an answer, and so is no failure.
            self._remember(self._failures.count + 1, first)
        if self._failures.count >= MOST_FAILURES:
            return Decision.STOP if _SERVERS_OWN.isdisjoint((first.reason, latest.reason)) else Decision.GIVE_UP
        needs_note = bool(first.text_sent.strip()) or first.reason is FailureReason.BARE_JSON
        is_possible = first.repeatable and not first.call_is_live and (self._policy.adds_notes or not needs_note)
        if not is_possible or not self._asks_left:
            return Decision.GIVE_UP
        self._asks_left -= 1
        return Decision.ASK

    def leaves_it_to_client(self, first: FailedTurn) -> bool:
        """Whether to break the connection, after which every agent asks again at once. An error may make it wait."""
        return self._is_on and first.call_is_live and first.reason is not FailureReason.UPSTREAM_ERROR

    def note_for(self, first: FailedTurn, latest: FailedTurn) -> str:
        if not self._policy.adds_notes:
            return ""
        reason = first.reason if first.reason is FailureReason.BARE_JSON else latest.reason
        return NOTES.get(reason) or (INTERRUPTED if first.text_sent.strip() else self.owed_note)

    def bare_json_after(self, first: FailedTurn) -> BareJson:
        """A model that is asked about its JSON, and sends it again, means it."""
        return "recover" if self.trusts_bare_json or first.reason is FailureReason.BARE_JSON else "ask"

    def takes(self, first: FailedTurn, lead: Normalizer, later: Normalizer) -> bool:
        """Whether a later try, which has ended, is to continue the client's reply."""
        if not lead.can_continue_with(later):
            return False
        if first.reason is not FailureReason.BARE_JSON:
            return True
        if later.called and any(finding.rule is Rule.MARKUP_MARKERLESS for finding in later.findings):
            self._memory.calls_in_bare_json.put(self._scope, True, len(self._scope.model))
        return bool(later.called)

    def succeeded(self) -> None:
        if self._turn is not None:
            self._turns().pop(self._turn, None)

    def _turns(self) -> dict[_TurnKey, _Failures]:
        """The failed turns of this scope, of which old ones are forgotten here."""
        turns = self._memory.failures.get(self._scope) or {}
        oldest = self._memory.clock() - _FAILURE_SECONDS
        for turn in [turn for turn, failures in turns.items() if failures.when < oldest]:
            del turns[turn]
        return turns

    def _recall(self) -> tuple[_TurnKey | None, _Failures]:
        if turns := self._turns():  # Otherwise the history, which is long, need not be read.
            count = len(self._request.context.history.prompts)
            for length in range(count, max(count - _ADDED_PROMPTS, 0) - 1, -1):
                failures = turns.get(turn := self._turn_of(length))
                if failures and (length == count or failures.count < MOST_FAILURES):
                    return turn, failures
        return None, _Failures()

    def _remember(self, count: int, first: FailedTurn) -> None:
        note = NOTES.get(first.reason, "") if first.call_is_live else self._failures.note
        self._failures = _Failures(count, self._memory.clock(), first.call_is_live or self._failures.was_live, note)
        turns = self._turns()
        if self._turn is not None:
            turns.pop(self._turn, None)
        self._turn = self._turn_of(len(self._request.context.history.prompts))
        turns[self._turn] = self._failures
        self._memory.failures.put(self._scope, turns, len(self._scope.model) + _TURN_BYTES * len(turns))

    def _turn_of(self, length: int) -> _TurnKey:
        return hash(tuple(self._request.context.history.prompts[:length]))

"""One model request, from the client's body to the end of the client's reply, over as many tries as it takes.

The transport says what the upstream does, and carries out the steps that it gets back.

One try is the *lead*: the client's reply is made from it as it arrives. When a try has ended:

- If the server refused it and a fix is known, the fixed request is sent. It becomes the lead if the client has had
  nothing yet. When the fixes run out, the first refusal is the lead again, unless the context is full.
- If the lead's turn failed, its ending has not been written, and `Retries` decides whether to ask again. Such a
  later try is read whole, and then either continues the lead's reply or is discarded.
"""

import logging
import time
from collections.abc import Callable, Iterator

from .. import limits
from ..core import FailedTurn, FailureReason
from ..findings import Finding
from ..normalizer import Normalizer
from ..protocols import Protocol
from ..protocols.model import Request
from ..rules import Rule
from .delivery import Delivery
from .policy import Policy
from .recording import Recording
from .requester import Learnt, Requester
from .requests import Outgoing, Scope, is_context_full
from .retries import MOST_FAILURES, Decision, Retries
from .steps import Ask, Head, Step
from .stopwatch import Stopwatch
from .tries import UpstreamTry

LONG_HOLD_SECONDS = 20
_LIVE_CALL_FAILED = "toolmend broke the connection, so that the client asks again."

logger = logging.getLogger(__name__)


class Exchange:
    def __init__(
        self,
        protocol: Protocol,
        request: Request,
        body: bytes,
        policy: Policy,
        learnt: Learnt,
        scope: Scope,
        *,
        others_running: int = 0,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        policy = policy.with_one_try() if policy.observe else policy
        self.protocol, self.request, self.body, self.policy = protocol, request, body, policy
        self.delivery = Delivery(protocol, Recording(others_running), streamed=bool(request.streamed))
        self.tries: list[UpstreamTry] = []
        self.continuation: UpstreamTry | None = None  # The later try that continued the lead's reply.
        self.is_abandoned = False
        self._requester = Requester(learnt.fixer, scope, protocol, request, body, policy)
        self._retries = Retries(learnt.retries, scope, request, policy)
        self._others_running, self._clock, self._began = others_running, clock, clock()
        self._has_learnt = self._had_said_all = self._has_told_of_hold = False
        note = self._retries.owed_note
        self._first = self._lead_with(self._requester.with_note("", note) if note else self._requester.plain, note)

    def ask(self) -> Ask:
        """The step that sends the latest try. It is also an exchange's first."""
        return Ask(self.tries[-1].sent.data)

    def read_head(self, head: Head) -> Iterator[Step]:
        latest = self.tries[-1]
        latest.read_head(head)
        if latest is not self._first:
            return
        if self.policy.observe or (head.status != 200 and head.status < 400):
            yield from self.delivery.open_as_it_came(head)
        else:
            yield from self.delivery.open_if_stream(head)

    def read(self, data: bytes) -> Iterator[Step]:
        latest = self.tries[-1]
        out = latest.read(data)
        if self.delivery.passes_as_it_came:
            yield data
        elif out and latest is self.lead:
            if latest.normalizer.ended:  # A quick client sends its next request before this body has ended.
                self._learn_from(latest)
            yield from self.delivery.send(latest.head, out)
        elif len(latest.error_body) > limits.EVENT_BYTES:
            yield from self.read_break(str(limits.LimitError("an HTTP error's body", limits.EVENT_BYTES)))

    def read_end(self) -> Iterator[Step]:
        self.tries[-1].close()
        yield from self.delivery.end_as_it_came(self.lead) if self.delivery.passes_as_it_came else self._after_try()

    def read_break(self, reason: str) -> Iterator[Step]:
        """The upstream cannot be reached, or its connection has broken."""
        latest = self.tries[-1]
        if self.policy.observe or self.delivery.passes_as_it_came:
            latest.note_break(reason)
            yield from self.delivery.break_off(reason)
        elif latest.has_said_all or latest.normalizer.ended:
            yield from self.read_end()
        else:
            latest.note_break(reason)
            yield from self._after_try()

    def tick(self) -> Iterator[Step]:
        """To be called about once a second."""
        latest = self.tries[-1]
        if self.delivery.passes_as_it_came:
            return
        if self._had_said_all:
            yield from self.read_end()
            return
        self._had_said_all = latest.has_said_all or (latest is not self.lead and latest.normalizer.ended)
        if self.delivery.is_open or latest.head.status == 200:  # Otherwise the status is not known yet.
            yield from self.delivery.send(latest.head, self.lead.normalizer.tick(self._clock()))
        if latest.stopwatch.held_for > LONG_HOLD_SECONDS and not self._has_told_of_hold:
            self._has_told_of_hold = True
            logger.info("toolmend: a call has been held for %d s, and goes out once it is whole", LONG_HOLD_SECONDS)

    def abandon(self, reason: str) -> None:
        """The client has left."""
        has_all = self.delivery.is_over or self.lead.normalizer.ended  # Many hang up once they have read the ending.
        if not has_all:
            self.is_abandoned = True
            self.tries[-1].own_findings.append(Finding(Rule.CLIENT_LEFT, reason))
        self._stop()

    def note_bug(self, error: Exception) -> None:
        """One of these methods has raised. The transport breaks the client's connection."""
        self.tries[-1].own_findings.append(Finding(Rule.PROXY_ERROR, repr(error)))
        self._stop()

    def _stop(self) -> None:
        self.delivery.is_over = True
        self.tries[-1].stopwatch.stop()

    # Tries

    def _lead_with(self, sent: Outgoing, note: str) -> UpstreamTry:
        policy, retries = self.policy, self._retries
        normalizer = Normalizer(
            sent.request,
            protocol=self.protocol.name,
            calls="whole" if retries.follows_live_call else policy.calls,
            disable=policy.disabled,
            strict=policy.strict,
            defer=not policy.observe,
            bare_json="recover" if retries.trusts_bare_json or policy.observe else "ask",
            clock=self._clock,
        )
        self.lead = self._add_try(sent, note, normalizer)
        if note:
            self.lead.own_findings.append(Finding(Rule.ASKED_AGAIN, "The client sent a failed turn's request again."))
        return self.lead

    def _follow_with(self, sent: Outgoing, note: str, failed: FailedTurn) -> UpstreamTry:
        bare_json = self._retries.bare_json_after(failed)
        later = self._add_try(sent, note, self.lead.normalizer.next_try(sent.request, bare_json=bare_json))
        later.own_findings.append(Finding(Rule.ASKED_AGAIN, _why(failed)))
        return later

    def _add_try(self, sent: Outgoing, note: str, normalizer: Normalizer) -> UpstreamTry:
        clock, began = self._clock, self._began
        stopwatch = Stopwatch(lambda: clock() - began)
        self.tries.append(UpstreamTry(sent, note, normalizer, Recording(self._others_running), stopwatch))
        self._had_said_all = False
        return self.tries[-1]

    def _after_try(self) -> Iterator[Step]:
        latest = self.tries[-1]
        refusal, may_replace_lead = latest.refusal, latest is self.lead and not self.delivery.has_bytes
        if refusal is not None and self._add_fixed_try(refusal, as_lead=may_replace_lead):
            yield self.ask()
            return
        if refusal is None or latest.note_parser_failure():
            self._requester.accepted(latest)
        elif may_replace_lead and (latest.blames_request or self.delivery.is_open):  # A 429 is for the client to see.
            if latest.note and not self.delivery.is_open:  # A request must not fail for a note of ours.
                self._first = self._lead_with(self._requester.plain, "")
                yield self.ask()
                return
            if self.delivery.is_open or not is_context_full(latest.head.status, refusal):  # That makes agents compact.
                self.lead = self._first
        yield from self._end_lead(latest)

    def _add_fixed_try(self, refusal: bytes, *, as_lead: bool) -> UpstreamTry | None:
        refused, failed = self.tries[-1], self.lead.normalizer.failed_turn
        if refused.broken or (fixed := self._requester.after_refusal(refused, refusal)) is None:
            return None
        if as_lead:
            return self._lead_with(fixed, refused.note)
        return self._follow_with(fixed, refused.note, failed) if failed else None

    # Endings

    def _end_lead(self, latest: UpstreamTry) -> Iterator[Step]:
        lead, out = self.lead, self.lead.take_rest()
        if failed := lead.normalizer.failed_turn:
            yield from self.delivery.send(lead.head, out)
            yield from self._after_failed_turn(failed, latest)
        elif lead.broken:
            yield from self.delivery.end_with_no_answer(lead.broken)
        elif lead.head.status != 200 and not out:
            yield from self.delivery.end_as_it_came(lead)
        else:
            self._learn_from(lead)
            yield from self.delivery.end(lead, lead.normalizer, out)

    def _after_failed_turn(self, failed: FailedTurn, latest: UpstreamTry) -> Iterator[Step]:
        lead = self.lead.normalizer
        if latest is not self.lead and self._retries.takes(failed, lead, latest.normalizer):
            discarded = self.tries[self.tries.index(self.lead) + 1 : -1]
            spent = sum(each.normalizer.output_tokens for each in discarded)
            self.continuation, out = latest, lead.continue_with(latest.normalizer, discarded_tokens=spent)
            self._learn_from(latest)
            yield from self.delivery.end(latest, lead, out)
            return
        failed_last = latest.normalizer.failed_turn
        decision = self._retries.decide(failed, failed_last) if failed_last else Decision.GIVE_UP
        if failed_last and decision is Decision.ASK:
            note, said = self._retries.note_for(failed, failed_last), failed.text_sent
            if failed.reason is FailureReason.BARE_JSON:  # The client has not had it, but the note is about it.
                said = self.protocol.read_reply(self.lead.recording.whole()).text
            self._follow_with(self._requester.with_note(said, note), note, failed)
            yield self.ask()
        else:
            yield from self._give_up(failed, final=decision is Decision.STOP)

    def _give_up(self, failed: FailedTurn, *, final: bool) -> Iterator[Step]:
        lead, delivery = self.lead, self.delivery
        if final:
            detail = f"{MOST_FAILURES} tries in a row have failed on this conversation."
            self.tries[-1].own_findings.append(Finding(Rule.TRIES_EXHAUSTED, detail))
        if lead.head.status != 200 and not delivery.is_open:
            yield from delivery.end_as_it_came(lead)
        elif lead.broken and delivery.is_open and not final:
            yield from delivery.break_off(lead.broken)
        elif self._retries.leaves_it_to_client(failed) and not final:
            logger.info("toolmend: a call failed on its way (%s), so the client must ask again", _why(failed))
            yield from delivery.break_off(_LIVE_CALL_FAILED)
        else:
            yield from delivery.end(lead, lead.normalizer, lead.normalizer.give_up(final=final), final=final)

    def _learn_from(self, source: UpstreamTry) -> None:
        """If the client's reply has ended well, that was with what `source` gave."""
        normalizer = self.lead.normalizer
        if not self._has_learnt and normalizer.ended and not normalizer.error:
            self._has_learnt = True
            self._retries.succeeded()
            self._requester.finished(source, normalizer)


def _why(failed: FailedTurn) -> str:
    return failed.reason.name.lower().replace("_", " ")

"""A flow that toolmend handles: its exchange, its place beside a gateway, and the record of both."""

from dataclasses import dataclass, field, replace

from mitmproxy import http

from ...exchange.exchange import Exchange
from ...exchange.tries import UpstreamTry
from ...protocols.model import Request
from ...report.record import Fate, Progress, Record, Timing, Try, status_finding
from ...rules import Rule


@dataclass(eq=False)
class HandledFlow:
    exchange: Exchange
    url: str
    message: http.Request  # The flow's request, which Revert may replace meanwhile.
    via_gateway: bool = False
    is_paired: bool = False  # It is behind a gateway, and a part of the client's flow.
    advice: str = ""  # For the user, should the request be refused.
    behind: list[tuple["HandledFlow", bool]] = field(default_factory=list)  # Each with whether it may be another's.

    @property
    def request(self) -> Request:
        return self.exchange.request

    @property
    def size(self) -> int:
        """How many bytes the upstream has sent."""
        return sum(each.recording.size for each in self.exchange.tries)

    def tail(self) -> bytes:
        """The latest bytes from the upstream, under a line that changes whenever more come."""
        return b": %d bytes so far\n\n%b" % (self.size, self.exchange.tries[-1].recording.tail())

    def record(self, *, shared: bool = False) -> Record:
        exchange, policy = self.exchange, self.exchange.policy
        tries = [self._record_of(each) for each in exchange.tries]
        lead = tries[exchange.tries.index(exchange.lead)]
        progress = Progress.ABANDONED if exchange.is_abandoned else Progress.FINISHED
        return Record(
            exchange.protocol,
            exchange.body,
            lead.reply if exchange.delivery.passes_as_it_came else exchange.delivery.recording.whole(),
            tries,
            exchange.lead.normalizer.origins,
            self.url,
            progress if exchange.delivery.is_over else Progress.ARRIVING,
            observed=policy.observe,
            strict=policy.strict,
            disabled=policy.disabled,
            cropped=exchange.delivery.recording.cropped or any(each.recording.cropped for each in exchange.tries),
            via_gateway=self.via_gateway,
            behind=[inner.record(shared=is_shared) for inner, is_shared in self.behind],
            is_behind_gateway=self.is_paired,
            shared=shared,
        )

    def _record_of(self, each: UpstreamTry) -> Try:
        findings, stopwatch, fate = each.findings, each.stopwatch, self._fate_of(each)
        is_explained = any(finding.rule in (Rule.PARSER_FAILED, Rule.CALL_IN_ERROR) for finding in findings)
        if each.head.status >= 300 and fate is Fate.SENT and not is_explained:
            finding = status_finding(each.head.status)
            findings.insert(0, replace(finding, detail=f"{finding.detail}. {self.advice}") if self.advice else finding)
        return Try(
            each.recording.whole(),
            findings,
            each.head.status,
            fate,
            None if each.sent.data is self.exchange.body else each.sent.data,
            each.note,
            Timing(stopwatch.began, stopwatch.ended, list(stopwatch.arrivals), stopwatch.holds),
        )

    def _fate_of(self, each: UpstreamTry) -> Fate:
        if each is self.exchange.lead:
            return Fate.SENT
        if each is self.exchange.continuation:
            return Fate.CONTINUED
        return Fate.REFUSED if each.head.status >= 400 else Fate.DISCARDED

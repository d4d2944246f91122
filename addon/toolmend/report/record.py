"""What is kept of one exchange, and the format in which a saved flow holds it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from .. import limits
from ..findings import EventRanges, Finding
from ..normalizer import Normalizer
from ..protocols import PROTOCOLS, Protocol
from ..protocols.model import Reply, Request
from ..rules import Rule

FORMAT_VERSION = 1
_PLAIN_FIELDS = ("status", "observed", "strict", "cropped", "via_gateway", "shared")


class FormatError(ValueError):
    """Input that cannot be read. The message names the cause, for the user."""


@dataclass(frozen=True)
class Timing:
    """Seconds since the request arrived."""

    arrivals: list[tuple[int, float]] = field(default_factory=list)  # Events read by then, for the first reads.
    holds: list[tuple[int, float]] = field(default_factory=list)  # The first event held, and for how long.
    total: float | None = None


@dataclass(frozen=True)
class Record:
    protocol: Protocol
    request_body: bytes
    upstream: bytes
    client: bytes  # What the client got or, if `observed`, what it would have got.
    findings: list[Finding]
    origins: EventRanges
    url: str = ""
    status: int = 200
    observed: bool = False
    strict: bool = False
    disabled: tuple[str, ...] = ()
    running: bool = False
    cropped: bool = False  # A side was past the capture limit.
    timing: Timing = field(default_factory=Timing)
    via_gateway: bool = False
    behind: list["Record"] = field(default_factory=list)  # Exchanges on the far side of a gateway.
    shared: bool = False  # One of those, when it may belong to another request as well.

    @cached_property
    def request(self) -> Request:
        return self.protocol.parse_request(self.request_body) or Request()

    @cached_property
    def rules(self) -> list[Rule]:
        return list(dict.fromkeys(finding.rule for finding in self.findings))

    @cached_property
    def upstream_reply(self) -> Reply:
        return self.protocol.read_reply(self.upstream)

    @cached_property
    def client_reply(self) -> Reply:
        return self.upstream_reply if self.client == self.upstream else self.protocol.read_reply(self.client)

    def to_state(self) -> dict[str, Any]:
        """Only what mitmproxy can save. The request and the client's side are the flow's own bodies."""
        return {
            "version": FORMAT_VERSION,
            "protocol": self.protocol.name,
            "upstream": None if self.upstream == self.client and not self.observed else self.upstream,
            "findings": [
                [str(finding.rule), finding.detail.encode(errors="replace"), finding.events.bounds]
                for finding in self.findings
            ],
            "origins": self.origins.bounds,
            **{key: getattr(self, key) for key in _PLAIN_FIELDS},
            "disabled": list(self.disabled),
            "timing": {"arrivals": self.timing.arrivals, "holds": self.timing.holds, "total": self.timing.total},
            "behind": [
                {**record.to_state(), "url": record.url, "request": record.request_body} for record in self.behind
            ],
        }

    @classmethod
    def from_state(
        cls, state: dict[str, Any], request_body: bytes, client: bytes, url: str, *, running: bool = False
    ) -> "Record":
        if state.get("version") != FORMAT_VERSION:
            raise FormatError(f"this flow was saved in format {state.get('version')}; upgrade toolmend to read it")
        origins = EventRanges(state["origins"])
        record = cls(
            PROTOCOLS[state["protocol"]],
            request_body,
            client if state["upstream"] is None else state["upstream"],
            client,
            [
                Finding(Rule.named(name), text.decode(), EventRanges(at), origins)
                for name, text, at in state["findings"]
            ],
            origins,
            url,
            disabled=tuple(state["disabled"]),
            running=running,
            timing=Timing(**state["timing"]),
            behind=[cls.from_state(inner, inner["request"], b"", inner["url"]) for inner in state["behind"]],
            **{key: state[key] for key in _PLAIN_FIELDS},
        )
        return record._with_repair_shown() if record.observed else record

    def _with_repair_shown(self) -> "Record":
        """For a flow that was only observed: work out what repairing it would have sent."""
        normalizer = self.normalizer()
        client = repair(normalizer, self.upstream) + (b"" if self.unfinished else normalizer.close())
        return replace(self, client=client if self.status < 300 else self.upstream, origins=normalizer.origins)

    def normalizer(self) -> Normalizer:
        return Normalizer(self.request, protocol=self.protocol.name, disable=self.disabled, strict=self.strict)

    @property
    def unfinished(self) -> bool:
        return self.running or self.cropped or not {Rule.CONNECTION_BROKEN, Rule.CLIENT_LEFT}.isdisjoint(self.rules)


def repair(normalizer: Normalizer, capture: bytes) -> bytes:
    """Feed a capture in pieces, so that the limits apply as they do to a live reply."""
    return b"".join(normalizer.feed(capture[at : at + limits.MIB]) for at in range(0, len(capture), limits.MIB))

"""Makes the request of each try, with its fixes and its note, and learns from how it fared."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from .. import jsontext
from ..findings import Finding
from ..normalizer import Normalizer
from ..protocols import Protocol
from ..protocols.model import Request
from ..rules import Rule
from .policy import Policy
from .requests import Outgoing, RequestFixer, Scope
from .retries import RetryMemory
from .tries import UpstreamTry

_MOST_ROUNDS = 8  # Servers name one fault at a time, and Codex's request has six for a strict one.
_ALL_RULES = frozenset(map(str, Rule))

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Learnt:
    """All that outlasts a request. Each entry is for one scope."""

    fixer: RequestFixer = field(default_factory=RequestFixer)
    retries: RetryMemory = field(default_factory=RetryMemory)


class Requester:
    def __init__(
        self, fixer: RequestFixer, scope: Scope, protocol: Protocol, request: Request, body: bytes, policy: Policy
    ) -> None:
        self._fixer, self._scope, self._protocol, self._request, self._policy = fixer, scope, protocol, request, policy
        self._is_on = policy.requests != "off"
        self._rounds_left = _MOST_ROUNDS
        self.plain = self._prepare(request, body)  # With no note.

    def with_note(self, text_sent: str, note: str) -> Outgoing:
        """The note goes in before the fixes, because it may need one itself."""
        if not note:
            return self._prepare(self._request, self.plain.original.data)
        fields = self._protocol.with_note(self._request.body, text_sent, note)
        return self._prepare(self._protocol.read_request(fields), jsontext.to_bytes(fields))

    def after_refusal(self, refused: UpstreamTry, refusal: bytes) -> Outgoing | None:
        if self._is_on and self._rounds_left:
            self._rounds_left -= 1
            with _reporting_bugs(refused):
                if fixed := self._fixer.after_refusal(refused.sent, refused.head.status, refusal):
                    return fixed
                refused.own_findings += self._fixer.disabled_cures(refused.sent, refused.head.status, refusal)
        return None

    def accepted(self, taken: UpstreamTry) -> None:
        with _reporting_bugs(taken):
            for hint in self._fixer.accepted(taken.sent) if self._is_on else ():
                logger.warning("toolmend: %s", hint)

    def finished(self, source: UpstreamTry, normalizer: Normalizer) -> None:
        """The client's next request will have no note, so the reply is remembered as if this one had had none."""
        self.accepted(source)
        if self._is_on:
            with _reporting_bugs(source):
                sent = replace(source.sent, original=self.plain.original)
                source.own_findings += self._fixer.finished(sent, normalizer.finished_turns)

    def _prepare(self, request: Request, body: bytes) -> Outgoing:
        always = self._policy.requests == "always"
        disabled = frozenset(self._policy.disabled) if self._is_on else _ALL_RULES
        return self._fixer.prepare(self._scope, self._protocol.name, request, body, always=always, disabled=disabled)


@contextmanager
def _reporting_bugs(about: UpstreamTry) -> Iterator[None]:
    """The client's reply does not depend on what is learnt, so it goes on."""
    try:
        yield
    except Exception as error:
        logger.exception("toolmend has a bug; please report it")
        about.own_findings.append(Finding(Rule.PROXY_ERROR, repr(error)))

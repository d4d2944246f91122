"""Tells the provider's faults from a gateway's, given the exchanges on both sides of the gateway."""

from collections import Counter
from dataclasses import dataclass, field, replace

from .. import jsontext
from ..context import History
from ..protocols.model import Reply
from ..rules import Rule
from .examine import with_repair_shown
from .record import Record
from .verdict import faults


@dataclass(frozen=True)
class Blame:
    provider: list[Rule] = field(default_factory=list)  # The provider sent these, and the gateway passed them on.
    gateway: list[Rule] = field(default_factory=list)  # The gateway introduced these.
    absorbed: list[Rule] = field(default_factory=list)  # The provider sent these, and the gateway did not.
    damage: list[str] = field(default_factory=list)  # Calls and text that the gateway lost or changed.
    doubt: str = ""  # Why the exchanges could not be paired, if they could not.
    provider_reply: Reply | None = None

    @property
    def culprit(self) -> str:
        """Empty if neither is at fault."""
        if self.doubt:
            return "provider or gateway: not sure"
        guilt = {"provider": self.provider, "gateway": self.gateway or self.damage}
        culprits = " and ".join(name for name, is_guilty in guilt.items() if is_guilty)
        return culprits and f"{culprits} at fault"

    @property
    def summary(self) -> str:
        return self.culprit or "no fault of the gateway's"

    def source_of(self, rule: Rule) -> str | None:
        return "provider" if rule in self.provider else "gateway" if rule in self.gateway else None


def could_be_forwarded(outer: History, inner: History) -> bool:
    """Whether a gateway may have made `inner` from `outer`. It may rename the model, translate and add text."""
    last = next((prompt.strip() for prompt in reversed(outer.prompts) if prompt.strip()), "")
    return any(last in prompt for prompt in inner.prompts) or not (last or inner.prompts)


def closeness(outer: History, inner: History) -> tuple[bool, int, int]:
    """Ranks the requests that `inner` may have been made from."""
    common = Counter(outer.prompts) & Counter(inner.prompts)
    return (
        outer.prompts == inner.prompts,
        2 * common.total() - len(outer.prompts),
        -len(outer.call_ids ^ inner.call_ids),
    )


def blame(record: Record) -> Blame:
    record = replace(record, behind=[with_repair_shown(inner) for inner in record.behind])
    inner = _pair(record)
    if inner is None:
        if not record.behind:
            return Blame(
                doubt="No matching request reached the provider's side. The gateway may have answered by itself."
            )
        return Blame(doubt="Several identical requests ran at once, and their replies do not tell them apart.")
    ours, theirs = faults(record.rules), faults(inner.rules)
    # A provider's cut or failure reaches the client under whichever name fits what the gateway made of it.
    failed = any(rule in _FAILURES for rule in theirs)
    provider = [rule for rule in ours if rule in theirs or (failed and rule in _FAILURES)]
    if failed:
        damage = [] if _FAILURES.intersection(ours) else ["The gateway passed a cut or failed reply off as finished."]
    else:
        damage = [] if record.unfinished else _damage(inner.client_reply, record.client_reply)
    return Blame(
        provider,
        [rule for rule in ours if rule not in provider],
        [rule for rule in theirs if rule not in ours and not (rule in _FAILURES and provider)],
        damage,
        provider_reply=inner.upstream_reply,
    )


_FAILURES = frozenset(
    {
        *(Rule.TRUNCATED_CALL, Rule.TRUNCATED_REPLY, Rule.MID_STREAM_ERROR),
        *(Rule.DAMAGED_EVENT, Rule.CONNECTION_BROKEN, Rule.HTTP_ERROR),
    }
)


def _pair(record: Record) -> Record | None:
    """The provider's exchange. Of several that are surely this request's, the last is the retry that counted."""
    if own := [inner for inner in record.behind if not inner.shared]:
        return own[-1]
    ours = record.client_reply
    for evidence in (_ids, _content):
        matches = [inner for inner in record.behind if evidence(inner.client_reply) & evidence(ours)]
        if matches and len({(*faults(inner.rules), *_content(inner.client_reply)) for inner in matches}) == 1:
            return matches[0]
    return None


def _ids(reply: Reply) -> set[str]:
    return {reply.id, *(call.id for call in reply.calls)} - {""}


def _content(reply: Reply) -> set[str]:
    return {repr((reply.text.strip(), _calls(reply)))}


def _calls(reply: Reply) -> list[tuple[str, str]]:
    return [(call.name, jsontext.canonical(call.arguments or "{}")) for call in reply.calls]


def _damage(sent: Reply, got: Reply) -> list[str]:
    """Compare the two replies as repaired, so that only what no repair brings back is counted."""
    lost = [name for name, _ in (Counter(_calls(sent)) - Counter(_calls(got))).elements()]
    extra = [name for name, _ in (Counter(_calls(got)) - Counter(_calls(sent))).elements()]
    changed = Counter(lost) & Counter(extra)
    return [
        *(f"The gateway changed the arguments of a call to {name}." for name in changed.elements()),
        *(f"The gateway lost a call to {name}." for name in (Counter(lost) - changed).elements()),
        *(f"The gateway added a call to {name}." for name in (Counter(extra) - changed).elements()),
        *(["The gateway changed the text."] if _visible(sent) != _visible(got) else []),
    ]


def _visible(reply: Reply) -> str:
    """Gateways move a think block in and out of the text, which loses nothing."""
    return reply.text.rpartition("</think>")[2].strip()

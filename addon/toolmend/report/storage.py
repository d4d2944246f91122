"""The format in which a saved flow holds a record, and the way from each earlier format to it.

A state holds only what mitmproxy can save. It repeats no bytes. `request` and `client` are None while they
are the flow's own bodies, and a try's `request` and `reply` are None when they are the client's.
The proxy adds `checksums` of the flow's own bodies.
"""

from typing import Any

from ..findings import EventRanges, Finding
from ..protocols import PROTOCOLS
from ..rules import Rule
from .record import Fate, FormatError, Progress, Record, Timing, Try, status_finding

State = dict[str, Any]

FORMAT_VERSION = 2
_FLAGS = ("observed", "strict", "cropped", "via_gateway", "is_behind_gateway", "shared")
_RETIRED_SINCE_1 = ("reasoning-withdrawn", "restore-refused")


def to_state(record: Record, *, with_bodies: bool = False) -> State:
    return {
        "version": FORMAT_VERSION,
        "protocol": record.protocol.name,
        "request": record.request_body if with_bodies else None,
        "client": record.client if with_bodies else None,
        "url": record.url,
        "progress": record.progress.value,
        "tries": [_try_to_state(each, record) for each in record.tries],
        "origins": list(record.origins.bounds),
        "disabled": list(record.disabled),
        "remarks": list(record.remarks),
        "behind": [to_state(inner, with_bodies=True) for inner in record.behind],
        **{flag: getattr(record, flag) for flag in _FLAGS},
    }


def from_state(state: State, request_body: bytes = b"", client: bytes = b"", url: str = "") -> Record:
    """The other arguments are the flow's own, for what the state leaves out. Raises FormatError."""
    try:
        return _read(upgraded(state), request_body, client, url)
    except (KeyError, TypeError, AttributeError) as error:
        raise FormatError(f"toolmend's record on this flow is damaged, or from a later version: {error!r}") from None


def upgraded(state: State) -> State:
    """The state in today's format. Raises FormatError."""
    if state.get("version") == 1:
        state = _from_format_1(state)
    if state.get("version") != FORMAT_VERSION:
        raise FormatError(f"this flow was saved in format {state.get('version')}; upgrade toolmend to read it")
    return state


def _try_to_state(attempt: Try, record: Record) -> State:
    return {
        "request": None if attempt.request == record.request_body else attempt.request,
        "reply": None if attempt.reply == record.client else attempt.reply,
        "status": attempt.status,
        "fate": attempt.fate.value,
        "note": attempt.note,
        "findings": [
            [str(finding.rule), finding.detail.encode(errors="replace"), list(finding.events.bounds)]
            for finding in attempt.findings
        ],
        "timing": dict(vars(attempt.timing)),
    }


def _read(state: State, request_body: bytes, client: bytes, url: str) -> Record:
    client = client if state["client"] is None else state["client"]
    origins = EventRanges(state["origins"])
    return Record(
        PROTOCOLS[state["protocol"]],
        request_body if state["request"] is None else state["request"],
        client,
        [_read_try(each, client, origins) for each in state["tries"]],
        origins,
        state["url"] or url,
        Progress[state["progress"].upper()],
        disabled=tuple(state["disabled"]),
        remarks=tuple(state["remarks"]),
        behind=[from_state(inner) for inner in state["behind"]],
        **{flag: state.get(flag, False) for flag in _FLAGS},
    )


def _read_try(state: State, client: bytes, origins: EventRanges) -> Try:
    fate = Fate[state["fate"].upper()]
    origins = origins if fate is Fate.SENT else EventRanges()
    findings = [
        Finding(Rule.named(name), detail.decode(), EventRanges(events), origins)
        for name, detail, events in state["findings"]
    ]
    reply = client if state["reply"] is None else state["reply"]
    return Try(reply, findings, state["status"], fate, state["request"], state["note"], Timing(**state["timing"]))


def _from_format_1(old: State) -> State:
    """Format 1 knew one try, and blamed every HTTP error on the upstream."""
    renamed = {"http-error": str(status_finding(old["status"]).rule)}
    findings: list[Any] = [[renamed.get(name, name), detail, events] for name, detail, events in old["findings"]]
    timing = old["timing"]
    only_try = {
        "request": None,
        "reply": old["upstream"],
        "status": old["status"],
        "fate": "sent",
        "note": "",
        "findings": [finding for finding in findings if finding[0] not in _RETIRED_SINCE_1],
        "timing": {"began": 0.0, "ended": timing["total"], "arrivals": timing["arrivals"], "holds": timing["holds"]},
    }
    return {
        "version": 2,
        "protocol": old["protocol"],
        "request": old.get("request"),
        "client": old["upstream"] if old["observed"] else None,
        "url": old.get("url", ""),
        "progress": "abandoned" if any(name == "client-left" for name, _, _ in findings) else "finished",
        "tries": [only_try],
        "origins": old["origins"],
        "disabled": old["disabled"],
        "remarks": [f"{name}: {detail.decode()}" for name, detail, _ in findings if name in _RETIRED_SINCE_1],
        "behind": [_from_format_1(inner) for inner in old["behind"]],
        **{flag: old[flag] for flag in _FLAGS if flag in old},
    }

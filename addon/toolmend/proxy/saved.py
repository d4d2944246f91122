"""Keeps a record on its flow, where `-w` saves it, and labels the flow for mitmproxy's lists and filters."""

import io
import logging
import re
from collections.abc import Iterator

from mitmproxy import exceptions, http
from mitmproxy.io import FlowReader

from ..protocols import protocol_at
from ..report.record import FormatError, Record, examine
from ..report.report import Report, build
from ..report.verdict import Verdict, by_urgency, verdict_of
from ..report.wording import printable
from ..rules import Party, Rule
from . import keys

MARKERS = {Verdict.CLEAN: "", Verdict.REPAIRED: ":wrench:", Verdict.NOT_REPAIRED: ":x:", Verdict.PROXY: ":bug:"}
_RECORD, _VERDICT, _RULES, _MODEL = "toolmend", "toolmend_verdict", "toolmend_rules", "toolmend_model"

logger = logging.getLogger(__name__)


def has(flow: http.HTTPFlow) -> bool:
    return _RECORD in flow.metadata


def has_our_comment(flow: http.HTTPFlow) -> bool:
    """The comment starts with the verdict, because mitmweb's column shows only a few words."""
    return re.split(r":| \(", flow.comment)[0] in Verdict


def model_of(flow: http.HTTPFlow) -> str:
    return printable(str(flow.metadata.get(_MODEL, "")))


def public_url(flow: http.HTTPFlow) -> str:
    """Without the query, which may hold a key."""
    return flow.request.url.partition("?")[0]


def store(flow: http.HTTPFlow, record: Record, model: str) -> None:
    """The label rests on the findings alone. A report, which is made only when wanted, may correct it."""
    flow.metadata[_RECORD], flow.metadata[_MODEL] = record.to_state(), printable(model[:80])
    verdict = verdict_of(record.rules, repaired=not record.observed)
    if not record.findings and not record.cropped and record.client != record.upstream:
        verdict = Verdict.PROXY
    _label(flow, verdict, verdict.value, record.rules)


def load(flow: http.HTTPFlow) -> Record | None:
    """Raises FormatError."""
    if not has(flow):
        return None
    client = flow.response.get_content(strict=False) if flow.response else None
    state, client = keys.scrubbed(flow, [flow.metadata[_RECORD], client or b""])
    return Record.from_state(state, flow.request.get_content(strict=False) or b"", client, public_url(flow))


def forget(flow: http.HTTPFlow) -> None:
    """Clear what an earlier run left on a flow that is being replayed."""
    if has(flow):
        _label(flow, Verdict.CLEAN, "", [])
        for key in (_RECORD, _VERDICT, _RULES, _MODEL):
            flow.metadata.pop(key, None)


def reopen(flow: http.HTTPFlow) -> None:
    """Judge a saved flow afresh from its bytes."""
    try:
        if not flow.live:
            label_by_report(flow)
    except FormatError as error:
        logger.warning("toolmend: %s", error)


def label_by_report(flow: http.HTTPFlow) -> None:
    if record := load(flow):
        label(flow, build(record))


def label(flow: http.HTTPFlow, report: Report) -> None:
    _label(flow, report.verdict, report.headline, [count.rule for count in report.rules])


def labels_of(flow: http.HTTPFlow) -> tuple[Verdict, list[str]] | None:
    if _VERDICT not in flow.metadata:
        return None
    return Verdict(flow.metadata[_VERDICT]), flow.metadata[_RULES].split()


def _label(flow: http.HTTPFlow, verdict: Verdict, headline: str, rules: list[Rule]) -> None:
    """A marker or comment of the user's own stays."""
    flow.metadata[_VERDICT], flow.metadata[_RULES] = verdict.value, " ".join(map(str, by_urgency(rules)))
    blamed = [str(rule) for rule in by_urgency(rules) if rule.value.party is not Party.NOBODY]
    comment = ": ".join(filter(None, (headline, ", ".join(blamed))))
    if not flow.comment or has_our_comment(flow):
        flow.comment = comment if blamed or verdict is not Verdict.CLEAN else ""
    if flow.marked in MARKERS.values():
        flow.marked = MARKERS[verdict]


def read_file(data: bytes) -> Iterator[Record]:
    """The model calls in a flow file or a HAR file. Raises FormatError."""
    try:
        flows = [flow for flow in FlowReader(io.BytesIO(data)).stream() if isinstance(flow, http.HTTPFlow)]
    except exceptions.FlowReadException as error:
        raise FormatError(f"mitmproxy cannot read it: {error}") from None
    for flow in flows:
        keys.find_secrets(flow)
        if record := load(flow) or _examine(flow):
            yield record


def _examine(flow: http.HTTPFlow) -> Record | None:
    protocol = protocol_at(flow.request.path) if flow.request.method == "POST" else None
    reply = flow.response.get_content(strict=False) if flow.response else None
    if protocol is None or flow.response is None or not reply:
        return None
    request = flow.request.get_content(strict=False) or b""
    return examine(protocol, keys.scrubbed(flow, reply), request, flow.response.status_code, public_url(flow))

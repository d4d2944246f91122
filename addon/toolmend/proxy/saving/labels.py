"""Labels a flow with its verdict and rules, for mitmproxy's lists and filters."""

import re
from typing import NamedTuple

from mitmproxy import http

from ...report.record import Record
from ...report.report import Report
from ...report.verdict import Verdict, by_urgency, verdict_of
from ...report.wording import printable
from ...rules import Party, Rule

MARKERS = {Verdict.CLEAN: "", Verdict.REPAIRED: ":wrench:", Verdict.NOT_REPAIRED: ":x:", Verdict.PROXY: ":bug:"}
_VERDICT, _RULES, _MODEL = "toolmend_verdict", "toolmend_rules", "toolmend_model"


class Labels(NamedTuple):
    verdict: Verdict
    rules: list[str]
    model: str


def read(flow: http.HTTPFlow) -> Labels | None:
    if _VERDICT not in (metadata := flow.metadata):
        return None
    return Labels(Verdict(metadata[_VERDICT]), metadata[_RULES].split(), printable(str(metadata.get(_MODEL, ""))))


def has_our_comment(flow: http.HTTPFlow) -> bool:
    """The comment starts with the verdict, because mitmweb's column shows only a few words."""
    return bool(flow.comment) and re.split(r":| \(", flow.comment)[0] in Verdict


def by_findings(flow: http.HTTPFlow, record: Record, model: str) -> None:
    """A first label, which costs little. A report, which is made only when wanted, may correct it."""
    flow.metadata[_MODEL] = printable(model[:80])
    verdict = verdict_of(record.rules, repaired=not record.observed)
    if not record.findings and not record.cropped and record.client != record.upstream:
        verdict = Verdict.PROXY
    _write(flow, verdict, verdict.value, record.rules)


def by_report(flow: http.HTTPFlow, report: Report) -> None:
    _write(flow, report.verdict, report.headline, [count.rule for count in report.rules])


def clear(flow: http.HTTPFlow) -> None:
    _write(flow, Verdict.CLEAN, "", [])
    for key in (_VERDICT, _RULES, _MODEL):
        flow.metadata.pop(key, None)


def _write(flow: http.HTTPFlow, verdict: Verdict, headline: str, rules: list[Rule]) -> None:
    """A marker or comment of the user's own stays."""
    rules = by_urgency(rules)
    flow.metadata[_VERDICT], flow.metadata[_RULES] = verdict.value, " ".join(map(str, rules))
    blamed = [str(rule) for rule in rules if rule.value.party is not Party.NOBODY]
    comment = ": ".join(filter(None, (headline, ", ".join(blamed))))
    if not flow.comment or has_our_comment(flow):
        flow.comment = comment if blamed or verdict is not Verdict.CLEAN else ""
    if flow.marked in MARKERS.values():
        flow.marked = MARKERS[verdict]

"""Labels a flow with its verdict and rules, for mitmproxy's lists and filters."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mitmproxy import http

from ...report.record import Record
from ...report.report import Report
from ...report.verdict import Verdict, by_urgency, verdict_of
from ...report.wording import printable
from ...rules import Party, Rule

MARKERS = {
    Verdict.REQUEST_REPAIRED: ":pencil2:",
    Verdict.REPAIRED: ":wrench:",
    Verdict.REQUEST_REFUSED: ":no_entry:",
    Verdict.NOT_REPAIRED: ":x:",
    Verdict.PROXY: ":bug:",
}
_PREFIX = "toolmend_"
_VERDICT, _RULES = "toolmend_verdict", "toolmend_rules"


class Labels(NamedTuple):
    verdict: Verdict
    rules: list[str]
    model: str
    called: list[str]  # The tool of each call that the client got.
    tries: int
    seconds: float | None


def read(flow: http.HTTPFlow) -> Labels | None:
    if _VERDICT not in (metadata := flow.metadata):
        return None
    return Labels(
        Verdict(metadata[_VERDICT]),
        metadata[_RULES].split(),
        printable(str(metadata.get("toolmend_model", ""))),
        [printable(name) for name in metadata.get("toolmend_called", ())],
        metadata.get("toolmend_tries", 1),
        metadata.get("toolmend_seconds"),
    )


def metadata_of(record: Record, model: str, called: Sequence[str] = ()) -> dict[str, object]:
    """A first label, which costs little. A report, which is made only when wanted, may correct it."""
    changed_for_no_reason = not (record.findings or record.unfinished) and record.client != record.upstream
    return {
        _VERDICT: verdict_of(record, unexplained=changed_for_no_reason).value,
        _RULES: " ".join(map(str, by_urgency(record.rules))),
        "toolmend_model": printable(model[:80]),
        "toolmend_called": [printable(name[:80]) for name in called],
        "toolmend_tries": len(record.tries),
        "toolmend_seconds": record.tries[-1].timing.ended,
    }


def has_our_comment(flow: http.HTTPFlow) -> bool:
    """The comment starts with the verdict, because mitmweb's column shows only a few words."""
    return bool(flow.comment) and re.split(r":| \(", flow.comment)[0] in Verdict


def by_findings(flow: http.HTTPFlow, record: Record, model: str, called: Sequence[str]) -> None:
    flow.metadata.update(metadata_of(record, model, called))
    verdict = Verdict(flow.metadata[_VERDICT])
    _write(flow, verdict, verdict.value, record.rules)


def by_report(flow: http.HTTPFlow, report: Report) -> None:
    _write(flow, report.verdict, report.headline, [count.rule for count in report.rules])


def clear(flow: http.HTTPFlow) -> None:
    _write(flow, Verdict.CLEAN, "", [])
    for key in [key for key in flow.metadata if key.startswith(_PREFIX)]:
        flow.metadata.pop(key, None)


def _write(flow: http.HTTPFlow, verdict: Verdict, headline: str, rules: list[Rule]) -> None:
    """A marker or comment of the user's own stays."""
    rules = by_urgency(rules)
    flow.metadata[_VERDICT], flow.metadata[_RULES] = verdict.value, " ".join(map(str, rules))
    blamed = [str(rule) for rule in rules if rule.value.party is not Party.NOBODY]
    comment = ": ".join(filter(None, (headline, ", ".join(blamed))))
    if not flow.comment or has_our_comment(flow):
        flow.comment = comment if blamed or verdict is not Verdict.CLEAN else ""
    if not flow.marked or flow.marked in MARKERS.values():
        flow.marked = MARKERS.get(verdict, "")

"""Labels a flow with its verdict and rules, for mitmproxy's lists and filters, and for the overview."""

import re
from dataclasses import astuple

from mitmproxy import http

from ...report.summary import Summary, server_of
from ...report.tries import Cost
from ...report.verdict import Verdict
from ...report.wording import printable
from ..flows import public_url

MARKERS = {
    Verdict.REQUEST_REPAIRED: ":pencil2:",
    Verdict.REPAIRED: ":wrench:",
    Verdict.REQUEST_REFUSED: ":no_entry:",
    Verdict.NOT_REPAIRED: ":x:",
    Verdict.PROXY: ":bug:",
}
_VERDICT, _RULES, _MODEL, _DETAILS = "toolmend_verdict", "toolmend_rules", "toolmend_model", "toolmend_details"
_WRITTEN = "toolmend_written"  # The comment and the marker that we last gave the flow.
_FORMAT_1_COMMENT = re.compile(
    r"(?:clean|upstream, (?:not )?repaired|proxy)(?: \([^()]*\))?(?:: \w+(?:-\w+)+(?:, \w+(?:-\w+)+)*)?(?!\w)"
)


def read(flow: http.HTTPFlow) -> Summary | None:
    metadata = flow.metadata
    if (verdict := metadata.get(_VERDICT)) not in Verdict:
        return None
    details = dict(metadata.get(_DETAILS, ()))
    details["second_tries_cost"] = Cost(*details.get("second_tries_cost", ()))
    details["called"] = [printable(name) for name in details.get("called", ())]
    model = printable(metadata.get(_MODEL, ""))
    return Summary(Verdict(verdict), metadata.get(_RULES, "").split(), server_of(public_url(flow)), model, **details)


def metadata_of(summary: Summary) -> dict[str, object]:
    details = ("called", "tries", "seconds", "second_tries", "culprit", "is_behind_gateway")
    return {
        _VERDICT: summary.verdict.value,
        _RULES: " ".join(summary.rules),
        _MODEL: printable(summary.model),
        _DETAILS: {name: getattr(summary, name) for name in details}
        | {"second_tries_cost": list(astuple(summary.second_tries_cost))},
    }


def write(flow: http.HTTPFlow, summary: Summary) -> None:
    marker = "" if summary.is_behind_gateway else MARKERS.get(summary.verdict, "")
    _show(flow, _comment_for(summary), marker)
    flow.metadata.update(metadata_of(summary))


def clear(flow: http.HTTPFlow) -> None:
    _show(flow, "", "")
    for key in (_VERDICT, _RULES, _MODEL, _DETAILS, _WRITTEN):
        flow.metadata.pop(key, None)


def _comment_for(summary: Summary) -> str:
    """mitmweb's column shows only a few words, so what tells flows apart comes first."""
    if summary.is_behind_gateway:
        return "provider's side: see the gateway's flow"
    if summary.verdict is Verdict.CLEAN:
        return summary.culprit
    return " · ".join(filter(None, (summary.culprit, ", ".join(summary.faults), summary.verdict.value)))


def _show(flow: http.HTTPFlow, comment: str, marker: str) -> None:
    """Replace only what we wrote. What the user has added, changed or removed since stays so."""
    old_comment, old_marker = flow.metadata.get(_WRITTEN) or _written_in_format_1(flow)
    if not old_comment:
        flow.comment = " · ".join(filter(None, (comment, flow.comment)))
    elif old_comment in flow.comment:
        before, _, after = flow.comment.partition(old_comment)
        flow.comment = before + comment + (after if comment else after.removeprefix(" ·").lstrip())
    if flow.marked == old_marker:
        flow.marked = marker
    flow.metadata[_WRITTEN] = [comment, marker]


def _written_in_format_1(flow: http.HTTPFlow) -> tuple[str, str]:
    """Format 1 did not record them. A flow that has no labels yet has neither."""
    if (verdict := flow.metadata.get(_VERDICT)) not in Verdict:
        return "", ""
    comment = _FORMAT_1_COMMENT.match(flow.comment)
    return comment[0] if comment else "", MARKERS.get(Verdict(verdict), "")

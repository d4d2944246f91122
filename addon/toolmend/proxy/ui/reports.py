"""Makes a flow's report when someone asks for it."""

from mitmproxy import ctx, hooks, http

from ...report.report import Report, build
from ..saving import labels
from ..traffic.repair import Repair


def report_of(flow: http.HTTPFlow, repair: Repair) -> Report | None:
    """Raises FormatError. The flow's label is corrected if its bytes tell another story than its findings."""
    if (record := repair.record_of(flow)) is None:
        return None
    report = build(record)
    if not record.running:
        relabel(flow, report)
    return report


def relabel(flow: http.HTTPFlow, report: Report) -> None:
    marker = flow.marked
    labels.by_report(flow, report)
    if flow.marked != marker:
        refresh([flow])


def refresh(flows: list[http.HTTPFlow]) -> None:
    ctx.master.addons.trigger(hooks.UpdateHook(flows))

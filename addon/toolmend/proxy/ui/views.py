"""The content views, and mitmweb's comment column."""

from abc import abstractmethod

from mitmproxy import contentviews, ctx, http

from ...report import text
from ...report.record import FormatError
from ..saving import saved
from ..traffic.repair import Repair
from .reports import report_of
from .web import Pages


class _View(contentviews.Contentview):
    def __init__(self, repair: Repair, pages: Pages) -> None:
        self._repair, self._pages = repair, pages

    def prettify(self, data: bytes, metadata: contentviews.Metadata) -> str:
        try:
            shown = self._show(metadata.flow) if isinstance(metadata.flow, http.HTTPFlow) else None
        except FormatError as error:
            return f"toolmend: {error}"
        return "toolmend did not handle this flow." if shown is None else shown

    def render_priority(self, data: bytes, metadata: contentviews.Metadata) -> float:
        return 0

    @abstractmethod
    def _show(self, flow: http.HTTPFlow) -> str | None: ...


class DiffView(_View):
    name = "toolmend diff"

    def render_priority(self, data: bytes, metadata: contentviews.Metadata) -> float:
        flow = metadata.flow
        if not isinstance(flow, http.HTTPFlow) or metadata.http_message is not (flow.response or flow.request):
            return 0
        return 2 if saved.has(flow) or (flow.response and flow in self._repair.active) else 0

    def _show(self, flow: http.HTTPFlow) -> str | None:
        report = report_of(flow, self._repair)
        return text.render(report, text.EMOJI, self._pages.link_to(flow)) if report else None


class UpstreamView(_View):
    name = "toolmend upstream"

    def _show(self, flow: http.HTTPFlow) -> str | None:
        record = self._repair.record_of(flow)
        return text.render_raw(record.upstream) if record else None


class ReplyView(_View):
    name = "toolmend reply"

    def _show(self, flow: http.HTTPFlow) -> str | None:
        record = self._repair.record_of(flow)
        return text.render_replies(record.upstream_reply, record.client_reply) if record else None


def add_all(repair: Repair, pages: Pages) -> None:
    for view in (DiffView, UpstreamView, ReplyView):
        if view.name not in contentviews.registry:
            contentviews.add(view(repair, pages))


def show_comment_column() -> None:
    if "web_columns" in ctx.options and "comment" not in ctx.options.web_columns:
        ctx.options.web_columns = [*ctx.options.web_columns, "comment"]

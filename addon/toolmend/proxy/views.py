"""The content views, and what keeps them and the flow list current in mitmweb and the console."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from mitmproxy import contentviews, ctx, http
from mitmproxy.utils import asyncio_utils

from ..report import text
from ..report.record import FormatError
from ..report.report import build
from ..report.verdict import Verdict
from . import saved, web
from .repair import Repair
from .reports import refresh, relabel, report_of

_REFRESH_SECONDS = 0.5


class _View(contentviews.Contentview):
    def __init__(self, repair: Repair) -> None:
        self._repair = repair

    def prettify(self, data: bytes, metadata: contentviews.Metadata) -> str:
        try:
            shown = self._show(metadata.flow) if isinstance(metadata.flow, http.HTTPFlow) else None
        except FormatError as error:
            return f"toolmend: {error}"
        return "toolmend did not handle this flow." if shown is None else shown

    def render_priority(self, data: bytes, metadata: contentviews.Metadata) -> float:
        return 0

    def _show(self, flow: http.HTTPFlow) -> str | None:
        raise NotImplementedError


class DiffView(_View):
    name = "toolmend diff"

    def render_priority(self, data: bytes, metadata: contentviews.Metadata) -> float:
        flow = metadata.flow
        if not isinstance(flow, http.HTTPFlow) or metadata.http_message is not (flow.response or flow.request):
            return 0
        return 2 if saved.has(flow) or (flow.response and flow in self._repair.active) else 0

    def _show(self, flow: http.HTTPFlow) -> str | None:
        report = report_of(flow, self._repair)
        return text.render(report, text.EMOJI, web.link_to(flow)) if report else None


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


class Views:
    name = "toolmend-views"

    def __init__(self, repair: Repair) -> None:
        self._repair = repair
        self._follower: asyncio.Task[None] | None = None
        self._auditor = ThreadPoolExecutor(1, "toolmend-audit")

    def load(self, loader: object) -> None:
        for view in (DiffView, UpstreamView, ReplyView):
            if view.name.lower() not in contentviews.registry:
                contentviews.add(view(self._repair))

    def running(self) -> None:
        if "web_columns" in ctx.options and "comment" not in ctx.options.web_columns:
            ctx.options.web_columns = [*ctx.options.web_columns, "comment"]
        if ctx.master.addons.get("view") is not None and not self._follower:
            self._follower = asyncio_utils.create_task(self._follow(), name="toolmend views", keep_ref=True)

    def response(self, flow: http.HTTPFlow) -> None:
        """Where someone may be watching, check a repair against its bytes, away from the event loop."""
        labels = saved.labels_of(flow) if self._follower and flow.live else None
        if labels and labels[0] is not Verdict.CLEAN:
            asyncio_utils.create_task(self._audit(flow), name="toolmend audit", keep_ref=True)

    async def _audit(self, flow: http.HTTPFlow) -> None:
        while self._repair.active:  # The thread would compete with streams for the interpreter.
            await asyncio.sleep(_REFRESH_SECONDS)
        if record := saved.load(flow):
            report = await asyncio.get_running_loop().run_in_executor(self._auditor, build, record)
            if saved.has(flow):  # It may be being replayed by now.
                relabel(flow, report)

    async def _follow(self) -> None:
        """An open view is fetched again only when the body changes, so a running flow shows its latest bytes."""
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            refresh([flow for flow in list(self._repair.active) if self._show_progress(flow)])

    def _show_progress(self, flow: http.HTTPFlow) -> bool:
        exchange = self._repair.active[flow]
        if not (flow.response and callable(flow.response.stream)) or flow.response.raw_content == (
            tail := exchange.tail()
        ):
            return False
        flow.response.raw_content = tail
        return True

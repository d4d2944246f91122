"""The overview and the flows' pages, served by mitmweb behind its own login and never on the proxy's port."""

import logging
import re
from collections.abc import Callable
from functools import partial

from mitmproxy import http

from ...report import html
from ...report.formats import render_for
from ...report.listing import ListedTurn, Query
from ...report.record import FormatError
from . import mitmweb
from .mitmweb import Page
from .reports import Reporter, Source, flow_with_id, flows_matching, off_the_loop, short_id

ROOT = "/toolmend"
_FLOW_PATH = re.compile(r"(?P<id>[0-9a-f-]+)(?:(?P<export>\.md|\.html|\.json)|/(?P<bytes>client|try-\d{1,3})\.txt)?")
_EXPORT_TYPES = {".md": "text/markdown", ".html": "text/html", ".json": "application/json"}

logger = logging.getLogger(__name__)


class Pages:
    def __init__(self, reporter: Reporter) -> None:
        self.serving = False
        self._reporter = reporter

    def link_to(self, flow: http.HTTPFlow) -> str:
        """The address of a flow's page, if the pages are being served."""
        return f"{mitmweb.address()}{ROOT}/{short_id(flow)}" if self.serving else ""

    def start(self, prepare_view: mitmweb.Prepare) -> None:
        if self.serving or not mitmweb.is_running():
            return
        try:
            mitmweb.add_routes(ROOT, self._serve, prepare_view)
        except Exception as error:  # This is mitmweb's private API, which may move.
            logger.warning("toolmend: no side-by-side pages with this version of mitmweb: %r", error)
            return
        self.serving = True
        html.load_templates()
        logger.info("toolmend: overview and reports at %s%s", mitmweb.address(), ROOT)

    async def _serve(self, path: str, parameter: Callable[[str], str]) -> Page:
        if not path:
            return Page(await off_the_loop(partial(self._overview, flows_matching("@all"), Query.parse(parameter))))
        if path == "live.js":
            return Page(html.script(), "text/javascript")
        asked = _FLOW_PATH.fullmatch(path)
        if not asked or not (flow := flow_with_id(asked["id"])):
            return _message("mitmweb has no such flow. It may have been cleared.", 404)
        try:
            if asked["bytes"]:
                return await off_the_loop(partial(_recorded_bytes, self._reporter.source_of(flow), asked["bytes"]))
            return await (self._export(flow, asked["export"]) if asked["export"] else self._flow_page(flow))
        except FormatError as error:
            return _message(f"There is no report: {error}.", 422)

    def _overview(self, flows: list[http.HTTPFlow], query: Query) -> str:
        """A provider's side is part of its gateway's turn, so it has no row of its own."""
        turns = [
            ListedTurn(summary, f"{ROOT}/{flow.id}", flow.request.timestamp_start)
            for flow in flows
            if (summary := self._reporter.summary_of(flow)) and not summary.is_behind_gateway
        ]
        return html.render_overview(turns, query, html.Site(ROOT))

    async def _flow_page(self, flow: http.HTTPFlow) -> Page:
        report = await self._reporter.report_off_the_loop(flow, with_prompt=True)
        site = html.Site(ROOT, page=f"{ROOT}/{flow.id}", flow=f"/#/flows/{flow.id}/response")
        return Page(await off_the_loop(partial(html.render, [report], site)))

    async def _export(self, flow: http.HTTPFlow, suffix: str) -> Page:
        report = await self._reporter.report_off_the_loop(flow, with_prompt=False)
        content = await off_the_loop(partial(render_for, suffix, [report]))
        return Page(content, _EXPORT_TYPES[suffix], file_name=f"toolmend-{short_id(flow)}{suffix}")


def _recorded_bytes(source: Source, name: str) -> Page:
    record = source.record()
    bodies = {"client": record.client} | {f"try-{number}": each.reply for number, each in enumerate(record.tries, 1)}
    if name not in bodies:
        return _message("This flow has no such try.", 404)
    return Page(bodies[name], "application/octet-stream", file_name=f"toolmend-{short_id(source.flow)}-{name}.txt")


def _message(text: str, status: int) -> Page:
    return Page(html.render_message(text, html.Site(ROOT)), status=status)

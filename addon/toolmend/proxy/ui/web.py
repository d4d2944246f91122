"""The side-by-side pages, served by mitmweb behind its own login and never on the proxy's port."""

import logging
import time
from typing import Any

from mitmproxy import ctx, http

from ...report import html
from ...report.record import FormatError
from ..flows import public_url
from ..saving import labels
from ..traffic.repair import Repair
from .reports import report_of

PATH = "/toolmend"
_ID_LENGTH = 8

logger = logging.getLogger(__name__)


def _address() -> str:
    host = ctx.options.web_host
    return f"http://{f'[{host}]' if ':' in host else host}:{ctx.options.web_port}{PATH}"


class Pages:
    def __init__(self, repair: Repair) -> None:
        self.serving = False
        self._repair = repair

    def link_to(self, flow: http.HTTPFlow) -> str:
        """The address of a flow's page, if the pages are being served."""
        return f"{_address()}/{flow.id[:_ID_LENGTH]}" if self.serving else ""

    def start(self) -> None:
        if self.serving or "web_port" not in ctx.options:
            return
        try:
            self._add_handler()
        except Exception as error:  # This is mitmweb's private API, which may move.
            logger.warning("toolmend: no side-by-side pages with this version of mitmweb: %r", error)
        else:
            self.serving = True
            logger.info("toolmend: side-by-side reports at %s", _address())

    def _add_handler(self) -> None:
        from mitmproxy.tools.web.app import AuthRequestHandler, RequestHandler

        page = self._page

        def get(handler: RequestHandler, flow_id: str | None) -> None:
            status, body = page(list(handler.view._store.values()), flow_id)
            handler.set_status(status)
            handler.write(body)

        handler: Any = type("ReportHandler", (RequestHandler,), {"get": get})
        if not issubclass(handler, AuthRequestHandler) or handler.get is get:
            raise RuntimeError("the pages would not be behind the login")
        app = vars(ctx.master)["app"]
        app.add_handlers(r".*", [(rf"{PATH}(?:/([0-9a-f-]+))?/?", handler)])

    def _page(self, flows: list[Any], flow_id: str | None) -> tuple[int, str]:
        flows = [flow for flow in reversed(flows) if isinstance(flow, http.HTTPFlow)]
        if flow_id is None:
            return 200, html.render_index([row for flow in flows if (row := _index_row(flow))])
        try:
            reports = (report_of(flow, self._repair) for flow in flows if flow.id.startswith(flow_id))
            report = next(filter(None, reports), None)
        except FormatError:
            return 422, "This flow was saved by a later version of toolmend."
        return (200, html.render([report], PATH)) if report else (404, "toolmend has no such flow.")


def _index_row(flow: http.HTTPFlow) -> html.IndexRow | None:
    if (known := labels.read(flow)) is None:
        return None
    when = time.strftime("%H:%M:%S", time.localtime(flow.timestamp_created))
    subject = f"{known.model} · {public_url(flow)}"
    return html.IndexRow(f"{PATH}/{flow.id}", when, known.verdict, subject, known.rules)

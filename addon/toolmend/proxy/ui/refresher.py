"""Keeps mitmweb and the console current: shows streams as they run, and audits repairs once all is quiet."""

import asyncio
from collections import deque

from mitmproxy import ctx, http
from mitmproxy.utils import asyncio_utils

from ...report.report import build
from ...report.verdict import Verdict
from ..saving import labels, saved
from ..traffic.handled import HandledFlow
from ..traffic.repair import Repair
from .reports import refresh, relabel

_REFRESH_SECONDS = 0.5


class UiRefresher:
    def __init__(self, repair: Repair) -> None:
        self._repair = repair
        self._following = False
        self._unaudited: deque[http.HTTPFlow] = deque(maxlen=1000)

    def start(self) -> None:
        if ctx.master.addons.get("view") is not None and not self._following:
            self._following = True
            asyncio_utils.create_task(self._follow(), name="toolmend refresher", keep_ref=True)

    def audit_later(self, flow: http.HTTPFlow) -> None:
        known = labels.read(flow) if self._following and flow.live else None
        if known and known.verdict is not Verdict.CLEAN:
            self._unaudited.append(flow)

    async def _follow(self) -> None:
        active = self._repair.active
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            if changed := [flow for flow, exchange in list(active.items()) if _show_progress(flow, exchange)]:
                refresh(changed)
            while self._unaudited and not active:  # The thread would compete with streams for the interpreter.
                await _audit(self._unaudited.pop())


def _show_progress(flow: http.HTTPFlow, exchange: HandledFlow) -> bool:
    """An open view is fetched again only when the body changes, so a running flow shows its latest bytes."""
    if not (flow.response and flow.response.stream) or flow.response.raw_content == (tail := exchange.tail()):
        return False
    flow.response.raw_content = tail
    return True


async def _audit(flow: http.HTTPFlow) -> None:
    response = flow.response
    if record := saved.load(flow):
        report = await asyncio.to_thread(build, record)
        if flow.response is response:  # It may have been replayed meanwhile.
            relabel(flow, report)

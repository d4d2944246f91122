"""Keeps mitmweb and the console current: shows streams as they run, and audits repairs."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from weakref import WeakKeyDictionary

from mitmproxy import ctx, http
from mitmproxy.utils import asyncio_utils

from ...limits import MIB
from ...report.record import FormatError
from ...report.verdict import Verdict
from ..saving import labels
from ..traffic.handled import HandledFlow
from ..traffic.repair import Repair
from .reports import Reporter, refresh

_REFRESH_SECONDS = 0.5
_SECONDS_PER_MIB = 0.25  # Each refresh of an open view reads the whole reply, so a long one is refreshed less often.


class UiRefresher:
    def __init__(self, repair: Repair, reporter: Reporter) -> None:
        self._active, self._reporter = repair.active, reporter
        self._following = False
        self._unaudited: deque[http.HTTPFlow] = deque(maxlen=1000)
        self._last_shown: WeakKeyDictionary[http.HTTPFlow, float] = WeakKeyDictionary()

    def start(self) -> None:
        if ctx.master.addons.get("view") is not None and not self._following:
            self._following = True
            asyncio_utils.create_task(self._follow(), name="toolmend refresher", keep_ref=True)

    def audit_later(self, flow: http.HTTPFlow) -> None:
        """A long reply's report is made at once, so that its page is ready. Others wait until nothing streams."""
        if not self._following or (known := labels.read(flow)) is None:
            return
        if self._reporter.is_long(flow):
            asyncio_utils.create_task(self._audit(flow), name="toolmend report", keep_ref=True)
        elif flow.live and (known.rules or known.verdict is not Verdict.CLEAN):
            self._unaudited.append(flow)

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            if changed := [flow for flow, handled in list(self._active.items()) if self._show_progress(flow, handled)]:
                refresh(changed)
            while self._unaudited and not self._active:
                await self._audit(self._unaudited.popleft())

    async def _audit(self, flow: http.HTTPFlow) -> None:
        with suppress(FormatError):  # It has been edited or replayed meanwhile.
            await self._reporter.report_off_the_loop(flow, with_prompt=True)

    def _show_progress(self, flow: http.HTTPFlow, handled: HandledFlow) -> bool:
        """An open view is fetched again only when the body changes, so a running flow shows its latest bytes."""
        now = time.monotonic()
        is_due = now - self._last_shown.get(flow, 0) >= _SECONDS_PER_MIB * handled.size / MIB
        if not (is_due and flow.response and flow.response.stream):
            return False
        if flow.response.raw_content == (tail := handled.tail()):
            return False
        flow.response.raw_content, self._last_shown[flow] = tail, now
        return True

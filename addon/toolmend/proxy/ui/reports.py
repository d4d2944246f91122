"""Makes a flow's report when someone asks for it, without holding up the streams.

The work is done in one thread. Python lets a thread keep the interpreter for 5 ms at a time, and the event loop
needs it back several times for each event, so turns are made shorter while the thread works. The garbage collector,
which takes no turns, waits: it would walk an object for each event of a long reply, and none of them is garbage.
"""

import asyncio
import gc
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from mitmproxy import ctx, hooks, http

from ...report import storage
from ...report.record import FormatError, Record
from ...report.report import Report, build
from ...report.summary import Summary, server_of
from ...report.verdict import Verdict
from ..saving import labels, saved
from ..traffic.repair import Repair

_SWITCH_SECONDS = 0.0002
_LONG_BYTES = 1 << 18
_KEPT_REPORTS = 8  # Of long replies.

_worker = ThreadPoolExecutor(1, "toolmend reports")


async def off_the_loop[T](work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_worker, _in_short_turns, work)


def _in_short_turns[T](work: Callable[[], T]) -> T:
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.disable()
    try:
        return work()
    finally:
        gc.enable()
        sys.setswitchinterval(usual)


@dataclass(frozen=True)
class Source:
    """What a report is made from. It is taken on the event loop, and can then be read in any thread."""

    flow: http.HTTPFlow
    state: storage.State
    version: tuple[object, ...]  # It changes with anything that the report shows.

    def record(self) -> Record:
        """Raises FormatError."""
        return saved.read(self.flow, self.state)


class Reporter:
    def __init__(self, repair: Repair) -> None:
        self._active = repair.active
        self._kept: dict[tuple[str, bool], tuple[tuple[object, ...], Report]] = {}  # The newest last.

    @property
    def is_streaming(self) -> bool:
        return bool(self._active)

    def handles(self, flow: http.HTTPFlow) -> bool:
        return flow in self._active or saved.has(flow)

    def is_long(self, flow: http.HTTPFlow) -> bool:
        """Whether making its report takes long enough to notice."""
        handled = self._active.get(flow)
        return (handled.size if handled else saved.size_of(flow)) > _LONG_BYTES

    def summary_of(self, flow: http.HTTPFlow) -> Summary | None:
        if (handled := self._active.get(flow)) is None:
            return labels.read(flow)
        return Summary(
            Verdict.ARRIVING,
            server=server_of(handled.url),
            model=handled.request.model,
            tries=len(handled.exchange.tries),
            is_behind_gateway=handled.is_paired,
        )

    def source_of(self, flow: http.HTTPFlow) -> Source:
        """Raises FormatError."""
        if handled := self._active.get(flow):
            state = storage.to_state(handled.record(), with_bodies=True)
            return Source(flow, state, (handled.size, len(handled.exchange.tries), len(state["client"])))
        if (stored := saved.state_of(flow)) is None:
            raise FormatError("this is no model request that toolmend handled")
        return Source(flow, stored, (stored, flow.request.raw_content, flow.response and flow.response.raw_content))

    def report(self, source: Source, *, with_prompt: bool) -> Report:
        """Raises FormatError. This is slow for a long reply, unless its report was made lately."""
        key = source.flow.id, with_prompt
        version, report = self._kept.pop(key, ((), None))
        if report is None or version != source.version:
            report = build(source.record(), with_prompt=with_prompt)
        if self.is_long(source.flow):
            self._kept[key] = source.version, report
        for old in list(self._kept)[:-_KEPT_REPORTS]:
            self._kept.pop(old, None)
        return report

    async def report_off_the_loop(self, flow: http.HTTPFlow, *, with_prompt: bool) -> Report:
        """Raises FormatError."""
        source = self.source_of(flow)
        report = await off_the_loop(partial(self.report, source, with_prompt=with_prompt))
        relabel(source, report)
        return report


def relabel(source: Source, report: Report) -> None:
    """Correct a flow's labels, if its bytes tell another story than its findings did."""
    flow = source.flow
    if saved.state_of(flow) is not source.state:  # It is running, or has been replayed meanwhile.
        return
    shown = flow.comment, flow.marked
    labels.write(flow, report.summary)
    if (flow.comment, flow.marked) != shown:
        refresh([flow])


def refresh(flows: list[http.HTTPFlow]) -> None:
    ctx.master.addons.trigger(hooks.UpdateHook(flows))


def flows_matching(specification: str) -> list[http.HTTPFlow]:
    """Raises CommandError."""
    found = ctx.master.commands.call("view.flows.resolve", specification)
    return [flow for flow in found if isinstance(flow, http.HTTPFlow)]


def flow_with_id(start: str) -> http.HTTPFlow | None:
    """The one flow whose id starts so."""
    found = [flow for flow in flows_matching("@all") if flow.id.startswith(start)]
    return found[0] if len(found) == 1 else None


def short_id(flow: http.HTTPFlow) -> str:
    return flow.id[:8]

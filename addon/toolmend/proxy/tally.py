"""Logs one line for each faulty flow, and prints a tally when mitmdump exits."""

import logging
from collections import Counter, defaultdict

from mitmproxy import ctx, http

from ..report.verdict import Verdict
from ..report.wording import counted, printable
from . import saved

_MOST_ROWS = 500

logger = logging.getLogger(__name__)


class Tally:
    name = "toolmend-tally"

    def __init__(self) -> None:
        self._counts: defaultdict[str, tuple[Counter[Verdict], Counter[str]]] = defaultdict(
            lambda: (Counter(), Counter())
        )

    def response(self, flow: http.HTTPFlow) -> None:
        if not flow.error:
            self._count(flow)

    def error(self, flow: http.HTTPFlow) -> None:
        self._count(flow)

    def done(self) -> None:
        quiet = "termlog_verbosity" not in ctx.options or ctx.options.termlog_verbosity == "error"
        if self._counts and ctx.master.should_exit.is_set() and not quiet:
            print("\n".join(self._lines()), flush=True)

    def _count(self, flow: http.HTTPFlow) -> None:
        if labels := saved.labels_of(flow):
            source = printable(f"{flow.request.host}:{flow.request.port} {saved.model_of(flow)}")
            verdicts, rules = self._counts[
                source if source in self._counts or len(self._counts) < _MOST_ROWS else "others"
            ]
            verdicts[labels[0]] += 1
            rules.update(labels[1])
            if saved.has_our_comment(flow):
                level = logging.INFO if labels[0] in (Verdict.CLEAN, Verdict.REPAIRED) else logging.WARNING
                logger.log(level, "toolmend: %s [%s]", printable(flow.comment), source)

    def _lines(self) -> list[str]:
        lines = ["toolmend tally, in flows:"]
        for source, (verdicts, rules) in sorted(self._counts.items()):
            outcomes = "; ".join(f"{verdicts[verdict]} {verdict.value}" for verdict in Verdict if verdicts[verdict])
            lines.append(f"  {source}: {counted(verdicts.total(), 'flow')} ({outcomes})")
            lines += (f"    {count:>6}  {rule}" for rule, count in rules.most_common())
        return lines

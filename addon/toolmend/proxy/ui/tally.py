"""Logs one line for each faulty flow, and prints a tally when mitmdump exits."""

import logging
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from mitmproxy import ctx, http

from ...report.verdict import Verdict
from ...report.wording import counted, printable
from ..saving import labels

_MOST_ROWS = 500

logger = logging.getLogger(__name__)


@dataclass
class _Row:
    verdicts: Counter[Verdict] = field(default_factory=Counter)
    rules: Counter[str] = field(default_factory=Counter)


class Tally:
    name = "toolmend-tally"

    def __init__(self) -> None:
        self._rows: defaultdict[str, _Row] = defaultdict(_Row)

    def response(self, flow: http.HTTPFlow) -> None:
        if not flow.error:
            self._count(flow)

    def error(self, flow: http.HTTPFlow) -> None:
        self._count(flow)

    def done(self) -> None:
        quiet = "termlog_verbosity" not in ctx.options or ctx.options.termlog_verbosity == "error"
        if self._rows and ctx.master.should_exit.is_set() and not quiet:
            print("\n".join(self._lines()), flush=True)

    def _count(self, flow: http.HTTPFlow) -> None:
        if (known := labels.read(flow)) is None:
            return
        source = printable(f"{flow.request.host}:{flow.request.port} {known.model}")
        row = self._rows[source if source in self._rows or len(self._rows) < _MOST_ROWS else "others"]
        row.verdicts[known.verdict] += 1
        row.rules.update(known.rules)
        if labels.has_our_comment(flow):
            level = logging.INFO if known.verdict in (Verdict.CLEAN, Verdict.REPAIRED) else logging.WARNING
            logger.log(level, "toolmend: %s [%s]", printable(flow.comment), source)

    def _lines(self) -> list[str]:
        lines = ["toolmend tally, in flows:"]
        for source, row in sorted(self._rows.items()):
            outcomes = "; ".join(f"{row.verdicts[kind]} {kind.value}" for kind in Verdict if row.verdicts[kind])
            lines.append(f"  {source}: {counted(row.verdicts.total(), 'flow')} ({outcomes})")
            lines += (f"    {count:>6}  {rule}" for rule, count in row.rules.most_common())
        return lines

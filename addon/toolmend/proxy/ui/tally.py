"""Logs one line a turn, and prints a tally when mitmproxy exits."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from mitmproxy import ctx, http

from ...report.summary import Summary
from ...report.verdict import Verdict
from ...report.wording import counted, printable
from ..saving import labels
from . import TALLY_HEADING

_MOST_ROWS = 500
_MOST_TOOLS = 8  # On one line.

logger = logging.getLogger(__name__)


@dataclass
class _Counts:
    verdicts: Counter[Verdict] = field(default_factory=Counter)
    rules: Counter[str] = field(default_factory=Counter)


class Tally:
    name = "toolmend-tally"

    def __init__(self) -> None:
        self._rows: defaultdict[str, _Counts] = defaultdict(_Counts)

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
        outcome = ": ".join(filter(None, (known.verdict.value, ", ".join(known.faults))))
        level = logging.WARNING if known.verdict.is_failure else logging.INFO
        logger.log(level, "toolmend: %s [%s; %s]", outcome, source, "; ".join(_details(flow, known)))

    def _lines(self) -> list[str]:
        lines = [TALLY_HEADING]
        for source, row in sorted(self._rows.items()):
            outcomes = "; ".join(f"{row.verdicts[kind]} {kind.value}" for kind in Verdict if row.verdicts[kind])
            lines.append(f"  {source}: {counted(row.verdicts.total(), 'flow')} ({outcomes})")
            lines += (f"    {count:>6}  {rule}" for rule, count in row.rules.most_common())
        return lines


def _details(flow: http.HTTPFlow, known: Summary) -> Iterator[str]:
    if flow.response and flow.response.status_code >= 300:
        yield f"status {flow.response.status_code}"
    elif len(known.called) > _MOST_TOOLS:
        yield f"called {', '.join(known.called[:_MOST_TOOLS])} and {len(known.called) - _MOST_TOOLS:,} more"
    else:
        yield f"called {', '.join(known.called)}" if known.called else "no call"
    if known.tries > 1:
        yield f"{known.tries} tries"
    if known.seconds is not None:
        yield f"{known.seconds:.1f} s"
    if flow.error and known.verdict.is_failure:
        yield printable(flow.error.msg)

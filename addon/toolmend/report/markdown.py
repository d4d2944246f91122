"""The report as Markdown, to paste into a bug report for a server's maintainers. It has no prompt."""

import re
from collections.abc import Iterable

from ..rules import Party
from . import text, wording
from .diff.events import Change
from .report import Report
from .wording import clip, printable

_RAW_EVENTS = 3
_UNCUT = text.Style(width=10_000)


def render(report: Report) -> str:
    counts = [count for count in report.rules if count.rule.value.party is not Party.REQUEST]
    facts = [wording.subject(report), *report.problems, *report.caveats]
    facts += (f"{count.rule}: {detail}" for count in counts for detail in count.details)
    blocks = [f"### toolmend: {report.headline}", report.verdict.meaning, _fenced("text", map(printable, facts))]
    if counts:
        rows = (f"| `{c.rule}` | {c.count} | {c.source} | {c.rule.value.problem} |" for c in counts)
        blocks.append("\n".join(["| Rule | Events | From | Why it matters |", "|---|--:|---|---|", *rows]))
    if changes := [entry for entry in report.changes if isinstance(entry, Change)]:
        raw = (
            line
            for change in changes[:_RAW_EVENTS]
            for line in clip(change.before, 1500).removesuffix("\n").split("\n")
        )
        blocks += ["The first faulty events, as the server sent them:", _fenced("text", map(printable, raw))]
        blocks += [
            "What has to change (`-` sent, `+` expected):",
            _fenced("diff", text.event_lines(report, _UNCUT)),
        ]
    blocks += ["The reply, reassembled:", _fenced("diff", text.reply_lines(report, _UNCUT))]
    return "\n\n".join(blocks) + "\n"


def _fenced(language: str, lines: Iterable[str]) -> str:
    """All text from traffic stands in a fence that it cannot close."""
    body = "\n".join(lines).strip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"

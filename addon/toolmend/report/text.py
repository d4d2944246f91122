"""The report as text, for terminals and for mitmproxy's views, which neither wrap nor colour."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from ..protocols.model import Reply
from ..rules import Rule
from . import wording
from .diff.events import Change, Fold
from .report import Report
from .verdict import Verdict
from .wording import printable

WIDTH = 78
_EXCERPT = 300


@dataclass(frozen=True)
class Style:
    """Each is a format for one line."""

    removed: str = "- {}"
    added: str = "+ {}"
    same: str = "  {}"
    strong: str = "{}"
    faint: str = "{}"
    width: int = WIDTH - 5  # Of the text after a gutter.

    def lines(self, form: str, text: str) -> Iterator[str]:
        return map(form.format, _cut(text, self.width))


PLAIN = Style()
EMOJI = Style("🟥 - {}", "🟩 + {}", "     {}")
COLOUR = Style("\x1b[31m- {}\x1b[0m", "\x1b[32m+ {}\x1b[0m", "  {}", "\x1b[1m{}\x1b[0m", "\x1b[2m{}\x1b[0m")


def render(report: Report, style: Style = PLAIN, link: str = "") -> str:
    lines = [style.strong.format(f"toolmend: {report.headline}"), *wrap(report.verdict.meaning)]
    if report.rules:
        lines += wrap(", ".join(str(count.rule) for count in report.rules), "Found: ", "  ")
    for sentence in (*report.problems, *report.caveats):
        lines += wrap(printable(sentence), "! ", "  ")
    for fact in (wording.subject(report), " · ".join(wording.timing(report))):
        lines += map(style.faint.format, wrap(fact))
    if link:
        lines.append(f"Side by side: {link}")
    changed = any(isinstance(entry, Change) for entry in report.changes)
    lines += [*_heading("Reply: - upstream, + client" if changed else "Reply", style), *reply_lines(report, style)]
    if changed or report.verdict is not Verdict.CLEAN:
        lines += [*_heading("Events", style), *event_lines(report, style)]
    if report.rules:
        lines += [*_heading("Rules", style), *_rule_lines(report, style)]
    return "\n".join(lines) + "\n"


def render_replies(upstream: Reply, client: Reply) -> str:
    """Both reassembled replies in full."""
    sides = {"From the upstream": upstream, "To the client": client}
    if upstream == client:
        sides = {"The same on both sides": client}
    lines = (line for title, reply in sides.items() for line in (*_heading(title, PLAIN), *_whole_reply(reply)))
    return "\n".join(lines).lstrip() + "\n"


def render_raw(capture: bytes) -> str:
    lines = capture.decode(errors="backslashreplace").split("\n")
    return "\n".join(piece for line in lines for piece in _cut(printable(line), WIDTH))


def explain(rule: Rule) -> str:
    entry = rule.value
    return "\n".join([f"{rule} ({entry.grade.value})", *wrap(entry.problem, "  "), *wrap(entry.action, "  → ", "    ")])


def reply_lines(report: Report, style: Style) -> Iterator[str]:
    for label, before, after in wording.paired_rows(report, _EXCERPT):
        if before == after:
            yield from style.lines(style.same, f"{label}: {printable(before)}")
            continue
        for form, text in ((style.removed, before), (style.added, after)):
            yield from style.lines(form, f"{label}: {printable(text)}") if text else ()


def event_lines(report: Report, style: Style) -> Iterator[str]:
    for entry in report.changes:
        if isinstance(entry, Fold):
            for line in wording.fold_lines(entry):
                yield from map(style.faint.format, wrap(line, "⋯ ", "  "))
        else:
            yield from map(style.strong.format, wrap(wording.change_title(entry), "", "  "))
            yield from _change_lines(entry, style)


def _change_lines(change: Change, style: Style) -> Iterator[str]:
    verbatim = Rule.SSE_FRAMING in change.rules
    kept = change.before in change.after
    if change.before and change.edited is None and not kept:
        yield from style.lines(style.removed, wording.brief(change.before, verbatim=verbatim))
    for position, event in enumerate(change.after):
        if position != change.edited:
            form = style.same if event == change.before else style.added
            yield from style.lines(form, wording.brief(event, verbatim=verbatim))
            continue
        for field in change.fields:
            for form, text in ((style.removed, field.before), (style.added, field.after)):
                path = field.path.removeprefix("choices[0].")
                yield from style.lines(form, printable(f"{path}: {text}")) if text else ()


def _rule_lines(report: Report, style: Style) -> Iterator[str]:
    for count in report.rules:
        entry = count.rule.value
        source = "a note" if count.source == "nobody" else f"from the {count.source}, {entry.grade.value}"
        yield style.strong.format(f"{count.rule} ×{count.count:,}") + style.faint.format(f"  ({source})")
        yield from wrap(entry.problem, "  ")
        yield from wrap(entry.action, "  → ", "    ")
        for detail in count.details:
            yield from wrap(printable(detail), "  » ", "    ")


def _whole_reply(reply: Reply) -> Iterator[str]:
    for label, text in wording.reply_rows(reply, 1 << 30).items():
        yield f"{label}:"
        for line in text.split("\n"):
            yield from wrap(printable(line), "  ") if len(line) < 4000 else PLAIN.lines(PLAIN.same, printable(line))


def _heading(title: str, style: Style) -> list[str]:
    return ["", style.strong.format(f"── {title} ".ljust(WIDTH, "─"))]


def _cut(text: str, width: int) -> list[str]:
    return [text[at : at + width] for at in range(0, len(text), width)] or [""]


def wrap(text: str, first: str = "", later: str | None = None) -> list[str]:
    later = first if later is None else later
    return textwrap.wrap(text, WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)

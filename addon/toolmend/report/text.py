"""The report as text, for terminals and for mitmproxy's views, which neither wrap nor colour."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..protocols.model import Reply
from ..rules import Rule
from . import rows, wording
from .diff import characters
from .diff.events import Change, Fold
from .overview import Group, overview_of
from .report import Report
from .rows import Row
from .summary import Summary
from .tries import TryReport
from .verdict import Verdict
from .wording import clip, counted, printable

WIDTH = 72  # What mitmweb's pane holds in a window of 1280 pixels.
_EXCERPT = 300
_CONTEXT = 30
_SHOWN_DIFFERENCES = 4
_SHOWN_GROUPS = 12
_BAR_WIDTH = 16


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
        return map(form.format, _cut(printable(wording.with_white_space_shown(text)), self.width))


PLAIN = Style()
EMOJI = Style("🟥 - {}", "🟩 + {}", "     {}")
COLOUR = Style("\x1b[31m- {}\x1b[0m", "\x1b[32m+ {}\x1b[0m", "  {}", "\x1b[1m{}\x1b[0m", "\x1b[2m{}\x1b[0m")


def render(report: Report, style: Style = PLAIN, pointers: Sequence[str] = ()) -> str:
    """`pointers` are lines that say where to go from here."""
    lines = [*map(style.strong.format, wrap(f"toolmend: {report.headline}")), *wrap(report.meaning)]
    if report.rules:
        lines += wrap(", ".join(str(count.rule) for count in report.rules), "Found: ", "  ")
    for sentence in (*report.problems, *report.caveats):
        lines += wrap(printable(sentence), "! ", "  ")
    for fact in (wording.subject(report), " · ".join(wording.timing(report))):
        lines += map(style.faint.format, wrap(fact))
    lines += pointers

    legend = "- upstream, + what a repair would send" if report.observed else "- upstream, + client"
    reply = rows.reply_rows(report)
    has_legend = any(row.differs and len(row.sides) == 2 for row in reply)
    sections: dict[str, Iterable[str]] = {}
    if wording.shows_tries(report):
        sections["Tries"] = (line for attempt in report.tries for line in try_lines(attempt, style))
    sections[f"Reply: {legend}" if has_legend else "Reply"] = _reply_lines(reply, report, style)
    if report.changes and (report.verdict is not Verdict.CLEAN or any(isinstance(e, Change) for e in report.changes)):
        sections[f"Events: {legend}"] = event_lines(report, style)
    if report.rules:
        sections["Rules"] = _rule_lines(report, style)
    for title, section in sections.items():
        lines += [*_heading(title, style), *section]
    return "\n".join(lines) + "\n"


def render_overview(turns: Sequence[Summary], style: Style = PLAIN) -> str:
    overview = overview_of(turns)
    verdicts = overview.all.verdicts
    lines = [style.strong.format(f"toolmend: {counted(overview.all.turns, 'turn')}")]
    lines += (f"{verdicts[each]:>7,}  {each.value}" for each in Verdict if verdicts[each])
    if overview.second_tries:
        lines += wrap(
            f"{counted(overview.second_tries, 'second try', 'second tries')} {overview.second_tries_outcome}."
        )
    by_model = {" · ".join(filter(None, source)) or "unknown": group for source, group in overview.by_model.items()}
    for title, groups in (("By server and model", by_model), ("By rule", overview.by_rule)):
        if groups:
            lines += [*_heading(f"{title}: █ failed, ▒ cured, ░ other", style), *_group_lines(groups, style)]
    return "\n".join(lines) + "\n"


def render_replies(report: Report) -> str:
    """Both reassembled replies in full."""
    sides = dict(zip(rows.side_titles(report)[-2:], (report.upstream, report.client), strict=True))
    if report.upstream == report.client:
        sides = {"The same on both sides": report.client}
    lines = (line for title, reply in sides.items() for line in (*_heading(title, PLAIN), *_whole_reply(reply)))
    return "\n".join(lines).lstrip() + "\n"


def render_raw(bodies: Sequence[bytes]) -> str:
    """The upstream's bytes, for each try."""
    lines = []
    for number, body in enumerate(bodies, 1):
        lines += _heading(f"Try {number}", PLAIN) if len(bodies) > 1 else []
        for line in body.decode(errors="backslashreplace").split("\n"):
            lines += _cut(printable(line), WIDTH)
    return "\n".join(lines).removeprefix("\n")


def explain(rule: Rule) -> str:
    entry = rule.value
    return "\n".join([f"{rule} ({entry.grade.value})", *wrap(entry.problem, "  "), *wrap(entry.action, "  → ", "    ")])


def reply_lines(report: Report, style: Style) -> Iterator[str]:
    return _reply_lines(rows.reply_rows(report), report, style)


def event_lines(report: Report, style: Style) -> Iterator[str]:
    for entry in report.changes:
        if isinstance(entry, Fold):
            for line in wording.fold_lines(entry, report):
                yield from map(style.faint.format, wrap(line, "⋯ ", "  "))
        else:
            yield from change_lines(entry, style)


def change_lines(change: Change, style: Style) -> Iterator[str]:
    yield from map(style.strong.format, wrap(wording.change_title(change), "", "  "))
    yield from row_lines(rows.event_rows(change), style)


def try_lines(attempt: TryReport, style: Style) -> Iterator[str]:
    yield style.strong.format(wording.try_title(attempt))
    yield from map(style.faint.format, wrap(wording.try_facts(attempt), "  "))
    if attempt.note:
        yield from wrap(printable(attempt.note), "  Note to the model: ", "    ")
    if attempt.request_changes:
        yield "  Its request: - the client's, + as sent"
        yield from row_lines(rows.field_rows(attempt.request_changes), style)
    if attempt.more_request_changes:
        yield f"  ⋯ {counted(attempt.more_request_changes, 'more change')}"
    if answer := [row for row in rows.rows_of_replies([attempt.reply]) if row.label != "usage"]:
        yield "  Its reply:"
        yield from row_lines(answer, style)


def row_lines(shown: Iterable[Row], style: Style) -> Iterator[str]:
    """For rows of one side or two."""
    for row in shown:
        label = row.label and f"{row.label}: "
        if not row.differs:
            yield from style.lines(
                style.same, label + clip(row.sides[0], 4 * _EXCERPT if row.label == "error" else _EXCERPT)
            )
            continue
        for form, excerpt in zip((style.removed, style.added), _excerpts(*row.sides), strict=True):
            yield from style.lines(form, label + excerpt) if excerpt else ()


def _reply_lines(reply: list[Row], report: Report, style: Style) -> Iterator[str]:
    for row in sorted(reply, key=lambda row: not row.differs):
        if row.is_pending:
            yield from row_lines([Row(f"{row.label} ({wording.pending(report)})", row.sides[-2:-1])], style)
        elif len(row.sides) == 3 and row.differs:
            yield from _gateway_lines(row, style)
        else:
            yield from row_lines([row], style)


def _gateway_lines(row: Row, style: Style) -> Iterator[str]:
    provider, gateway, client = row.sides
    excerpts = [
        *_excerpts(provider, gateway),
        "the same" if client and client == gateway else _excerpts(gateway, client)[1],
    ]
    yield style.strong.format(f"{row.label}:")
    for party, excerpt in zip(("provider", "gateway", "client"), excerpts, strict=True):
        yield from style.lines(style.same, f"{party:>8}: {excerpt or '(nothing)'}")


def _excerpts(before: str, after: str) -> tuple[str, str]:
    """Short texts whole. Of long ones, the places where they differ, between « and »."""
    if max(len(before), len(after)) <= _EXCERPT or not (before and after):
        return clip(before, _EXCERPT), clip(after, _EXCERPT)
    stretches = characters.compare(before, after)
    shown = stretches[: 2 * _SHOWN_DIFFERENCES + stretches[0].same]
    old = new = ""
    for stretch in shown:
        if stretch.same:
            context = _ends(stretch.before)
            old, new = old + context, new + context
        else:
            old += f"«{clip(stretch.before, _EXCERPT // 2)}»"
            new += f"«{clip(stretch.after, _EXCERPT // 2)}»"
    rest = " … and more differences" if len(shown) < len(stretches) else ""
    return old + rest, new + rest


def _ends(text: str) -> str:
    if len(text) <= 3 * _CONTEXT:
        return text
    return f"{text[:_CONTEXT]} … {len(text) - 2 * _CONTEXT:,} the same … {text[-_CONTEXT:]}"


def _rule_lines(report: Report, style: Style) -> Iterator[str]:
    for count in report.rules:
        entry = count.rule.value
        title = style.strong.format(f"{count.rule} ×{count.count:,}")
        yield title + style.faint.format(f"  ({wording.rule_source(count)})")
        yield from wrap(entry.problem, "  ")
        yield from wrap(entry.action, "  → ", "    ")
        for detail in count.details:
            yield from wrap(printable(detail), "  » ", "    ")


def _group_lines(groups: dict[str, Group], style: Style) -> Iterator[str]:
    most = max(group.turns for group in groups.values())
    for name, group in list(groups.items())[:_SHOWN_GROUPS]:
        counts = (group.failed, group.cured, group.turns - group.failed - group.cured)
        bar = "".join(block * -(-count * _BAR_WIDTH // most) for block, count in zip("█▒░", counts, strict=True))
        yield from map(style.strong.format, wrap(printable(name)))
        outcome = f"{counted(group.turns, 'turn')}: {group.failed:,} failed, {group.cured:,} cured"
        yield f"  {bar:<{_BAR_WIDTH + 2}} {outcome}"
    if len(groups) > _SHOWN_GROUPS:
        yield f"⋯ and {len(groups) - _SHOWN_GROUPS:,} more"


def _whole_reply(reply: Reply) -> Iterator[str]:
    for row in rows.rows_of_replies([reply]):
        yield f"{row.label}:"
        for line in row.sides[0].split("\n"):
            yield from wrap(printable(line), "  ") if len(line) < 4000 else PLAIN.lines(PLAIN.same, line)


def _heading(title: str, style: Style) -> list[str]:
    return ["", style.strong.format(f"── {title} ".ljust(WIDTH, "─"))]


def _cut(text: str, width: int) -> list[str]:
    return [text[at : at + width] for at in range(0, len(text), width)] or [""]


def wrap(text: str, first: str = "", later: str | None = None) -> list[str]:
    later = first if later is None else later
    return textwrap.wrap(text, WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)

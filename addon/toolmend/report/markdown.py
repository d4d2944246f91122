"""The report as Markdown: a bug report that a server's maintainers can act on."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ..rules import Alters, Grade, Party, Rule
from . import rows, text, wording
from .diff.events import Change, Fold
from .report import Report
from .wording import clip, printable

_UNCUT = text.Style(width=10_000)
_EVENT_LENGTH = 1500
_TEXT_LENGTH = 3000

# What toolmend does about these is to end the reply or to ask again, which is not what the server should do.
_EXPECTED = {
    Rule.TRUNCATED_CALL: "a whole call or, if the tokens ran out, a finish that says so and no call",
    Rule.TRUNCATED_REPLY: "a finish, and the protocol's last event",
    Rule.ARGUMENTS_MISSING: "the arguments that the model wrote",
    Rule.ARGUMENTS_UNREADABLE: "arguments that are one JSON object",
    Rule.FINISH_UNKNOWN: "one of the protocol's own finishes",
    Rule.MID_STREAM_ERROR: "the rest of the reply, or else an error status before its first event",
    Rule.DAMAGED_EVENT: "whole JSON in every event",
    Rule.INVALID_UTF8: "UTF-8, with no character split between two events",
    Rule.REPLY_RESTARTED: "one reply to one request",
    Rule.DATA_AFTER_END: "nothing after the reply's last event",
    Rule.CONNECTION_BROKEN: "the rest of the reply, or an error event",
    Rule.ID_REUSED_KEPT: "an id that no earlier call of the conversation has",
    Rule.CALL_LOST: "the call that the finish promises",
    Rule.TURN_EMPTY: "the text or the call that the model wrote",
    Rule.PARSER_FAILED: "the model's output as a call or, if it is none, as text",
    Rule.MARKUP_UNDECLARED: "a call in the protocol's own fields, so that the client can say that it has no such tool",
    Rule.MARKUP_CUT_SHORT: "a whole call in the protocol's own fields, or a finish that says that the tokens ran out",
    Rule.MARKUP_AMBIGUOUS: "the call once, in the protocol's own fields",
}


def render(report: Report) -> str:
    facts = [wording.subject(report), *report.problems, *report.caveats]
    counts = [count for count in report.rules if count.source != "nobody"] or report.rules
    facts += (f"{count.rule}: {detail}" for count in counts if not _ends_reply(count.rule) for detail in count.details)
    blocks = [f"### toolmend: {report.headline}", report.meaning, _fenced("text", map(printable, facts))]
    if counts:
        table = (f"| `{c.rule}` | {c.count} | {c.source} | {c.rule.value.problem} |" for c in counts)
        blocks.append("\n".join(["| Rule | Events | From | Why it matters |", "|---|--:|---|---|", *table]))
    for title, section in (
        ("What the server sent", _sent(report)),
        ("What it should have sent", _expected(report)),
        ("Each try", _tries(report)),
        ("The request, without its conversation", _request(report)),
    ):
        if content := list(section):
            blocks += [f"#### {title}", *content]
    return "\n\n".join(blocks) + "\n"


def _ends_reply(rule: Rule) -> bool:
    """The detail of such a fault is the wording of toolmend's own error."""
    return Alters.REST in rule.value.alters and rule.value.party is Party.UPSTREAM


def _sent(report: Report) -> Iterator[str]:
    quotes = {(count.try_number, number): event for count in report.rules for number, event in count.quotes.items()}
    if quotes:
        yield "The events that hold the faults:"
        yield _fenced("text", _quoted_lines(quotes, several_tries=len(report.tries) > 1))
    if report.gateway and report.gateway.provider_reply:
        replies = {"The provider's reply": report.gateway.provider_reply, "The gateway's reply": report.upstream}
    else:
        replies = {"The reply": report.upstream}
    for title, reply in replies.items():
        parts = (f"{row.label}: {clip(row.sides[0], _TEXT_LENGTH)}" for row in rows.rows_of_replies([reply]))
        if lines := [printable(line) for part in parts for line in part.replace("\n", "\n  ").split("\n")]:
            yield f"{title}, put together:"
            yield _fenced("text", lines)


def _quoted_lines(quotes: dict[tuple[int, int], str], *, several_tries: bool) -> Iterator[str]:
    """The events as they came. Where one does not follow the one before, a comment gives its number."""
    for (try_number, number), event in sorted(quotes.items()):
        if (try_number, number - 1) not in quotes:
            yield f": try {try_number}, event {number}" if several_tries else f": event {number}"
        yield from map(printable, clip(event, _EVENT_LENGTH).removesuffix("\n").split("\n"))


def _expected(report: Report) -> Iterator[str]:
    unrepaired = [count.rule for count in report.rules if count.rule in _EXPECTED]
    if unrepaired:
        yield "\n".join(f"- For `{rule}`: {_EXPECTED[rule]}." for rule in unrepaired)
    if any(isinstance(entry, Change) and _are_repairs(entry.rules) for entry in report.changes):
        yield "`-` was sent, and `+` is what clients can read:"
        yield _fenced("diff", _repair_lines(report))


def _repair_lines(report: Report) -> Iterator[str]:
    for entry in report.changes:
        if isinstance(entry, Fold):
            repeats = Counter({rules: count for rules, count in entry.repeats.items() if _are_repairs(rules)})
            yield from (f"⋯ {line}" for line in wording.fold_lines(Fold(repeats=repeats), report))
        elif _are_repairs(entry.rules):
            yield from text.change_lines(entry, _UNCUT)


def _are_repairs(rules: tuple[Rule, ...]) -> bool:
    """Whether a change under these is all what the server should have done, and not toolmend's way of ending."""
    grades = {rule.value.grade for rule in rules if rule.value.party is Party.UPSTREAM}
    return bool(grades) and Grade.REPORT_ONLY not in grades and Rule.ASKED_AGAIN not in rules


def _tries(report: Report) -> Iterator[str]:
    if wording.shows_tries(report):
        yield _fenced("diff", (line for attempt in report.tries for line in text.try_lines(attempt, _UNCUT)))


def _request(report: Report) -> Iterator[str]:
    if not report.settings:
        return
    lines = [f"settings: {json.dumps(report.settings, ensure_ascii=False)}"]
    lines += (f"tool {name}: {json.dumps(schema, ensure_ascii=False)}" for name, schema in report.tools.items())
    lines += [f"other tools: {', '.join(report.other_tools)}"] if report.other_tools else []
    yield _fenced("text", (printable(clip(line, _TEXT_LENGTH)) for line in lines))


def _fenced(language: str, lines: Iterable[str]) -> str:
    """All text from traffic stands in a fence that it cannot close."""
    body = "\n".join(lines).strip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"

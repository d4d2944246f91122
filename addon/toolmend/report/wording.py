"""The phrases that the renderings share, and the escaping that keeps traffic as plain text."""

from collections.abc import Iterator

from .. import jsontext
from ..protocols.model import Reply
from ..rules import Rule
from .diff.events import Change, Fold
from .reading import payload
from .report import Report

_ENVELOPE = ("id", "object", "created", "model", "system_fingerprint", "sequence_number")


def printable(text: str) -> str:
    """Spell out control, format and other invisible characters, so that none can act on a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def clip(text: str, length: int = 400) -> str:
    if len(text) <= length:
        return text
    return f"{text[: length * 3 // 4]} … {len(text) - length} more characters … {text[-length // 4 :]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rule_names(rules: tuple[Rule, ...]) -> str:
    return ", ".join(map(str, rules)) or "no rule explains this"


def subject(report: Report) -> str:
    return printable(clip(" · ".join(filter(None, (report.url, report.model, report.protocol))), 200))


def timing(report: Report) -> Iterator[str]:
    if report.first_token is not None:
        yield f"first token after {_duration(report.first_token)}"
    if report.total is not None:
        yield f"ended after {_duration(report.total)}"
    yield from (f"held {hold.what} (event {hold.event}) for {_duration(hold.seconds)}" for hold in report.holds)


def change_title(change: Change) -> str:
    return f"{'at the end' if change.event is None else f'event {change.event}'}: {rule_names(change.rules)}"


def fold_lines(fold: Fold) -> Iterator[str]:
    if fold.unchanged:
        yield f"{counted(fold.unchanged, 'event')} unchanged"
    yield from (f"{counted(count, 'more event')} with {rule_names(rules)}" for rules, count in fold.repeats.items())
    if fold.unsent:
        yield f"{counted(fold.unsent, 'event')} not sent"


def brief(event: str, *, verbatim: bool = False) -> str:
    """An event on one line. Unless its framing is the point, it comes without that and its envelope."""
    fields = None if verbatim else payload(event.encode())
    if fields is None:
        return printable(clip(event if verbatim else event.strip()))
    return printable(clip(jsontext.dumps({key: value for key, value in fields.items() if key not in _ENVELOPE})))


def reply_rows(reply: Reply, length: int) -> dict[str, str]:
    """The parts of a reply by label, with each text cut to about `length` characters."""
    calls = {
        f"call {position}": f"{call.name or '(no name)'} {clip(call.arguments, length)}  [{call.id or 'no id'}]"
        for position, call in enumerate(reply.calls)
    }
    rows = {"reasoning": clip(reply.reasoning, length), "text": clip(reply.text, length), **calls}
    usage = jsontext.dumps(reply.usage) if reply.usage else ""
    rows |= {"finish": reply.finish, "usage": clip(usage, length), "error": clip(reply.error, length)}
    return {label: text for label, text in rows.items() if text}


def paired_rows(report: Report, length: int) -> list[tuple[str, str, str]]:
    """Each part of the reply: its label, what the upstream sent, and what the client got."""
    before, after = reply_rows(report.upstream, length), reply_rows(report.client, length)
    order = ("reasoning", "text", "call", "finish", "usage", "error")
    labels = sorted(before | after, key=lambda label: order.index(label.split()[0]))
    return [(label, before.get(label, ""), after.get(label, "")) for label in labels]


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"

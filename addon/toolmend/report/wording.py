"""The phrases that the renderings share, and the escaping that keeps traffic as plain text."""

from collections.abc import Iterable, Iterator

from ..rules import Rule
from .diff.events import Change, Fold
from .record import Fate
from .report import Report, RuleCount
from .tries import Cost, TryReport
from .verdict import Verdict

_FATES = {
    Fate.SENT: "sent to the client",
    Fate.CONTINUED: "continued the client's reply",
    Fate.REFUSED: "refused, and the client never heard of it",
    Fate.DISCARDED: "discarded",
}


def printable(text: str) -> str:
    """Spell out control, format and other invisible characters, so that none can act on a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def with_white_space_shown(text: str) -> str:
    """A real line end must not look like the `\\n` that a repair puts in its place."""
    return text.replace("\n", "↵").replace("\t", "⇥").replace("\r", "␍")


def clip(text: str, length: int) -> str:
    if len(text) <= length + 40:  # Saying what is left out takes room too.
        return text
    return f"{text[: length * 3 // 4]} … {len(text) - length:,} more characters … {text[-(length // 4) :]}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def rule_names(rules: Iterable[Rule]) -> str:
    return ", ".join(map(str, rules)) or "no rule explains this"


def rule_source(count: RuleCount) -> str:
    if count.source == "nobody":
        return "a note"
    return f"from the {count.source}, {count.rule.value.grade.value}"


def subject(report: Report) -> str:
    return printable(clip(" · ".join(filter(None, (report.url, report.model, report.protocol))), 200))


def timing(report: Report) -> Iterator[str]:
    if report.first_token is not None:
        yield f"first token after {duration(report.first_token)}"
    if report.total is not None:
        yield f"ended after {duration(report.total)}"
    yield from (f"held {hold.what} (event {hold.event}) for {duration(hold.seconds)}" for hold in report.holds)


def cost(spent: Cost) -> str:
    tokens = f"{spent.input_tokens:,} tokens in and {spent.output_tokens:,} out"
    parts = [tokens] if spent.input_tokens or spent.output_tokens else []
    return ", ".join([*parts, *([duration(spent.seconds)] if spent.seconds else [])])


def shows_tries(report: Report) -> bool:
    """One try with the client's own request tells nothing more than the rest of the report."""
    return len(report.tries) > 1 or bool(report.tries[0].request_changes)


def try_title(attempt: TryReport) -> str:
    if attempt.is_running:
        return f"Try {attempt.number}: still arriving"
    if attempt.fate is Fate.SENT and attempt.is_continued:
        return f"Try {attempt.number}: failed, and the client got only what came before"
    return f"Try {attempt.number}: {_FATES[attempt.fate]}"


def try_facts(attempt: TryReport) -> str:
    status = f"status {attempt.status}" if attempt.status else "no answer"
    return " · ".join(filter(None, (status, cost(attempt.cost), ", ".join(map(str, attempt.rules)))))


def change_title(change: Change) -> str:
    if change.event is None:
        return f"at the end: {rule_names(change.rules)}"
    return f"{'event' if change.before else 'added for event'} {change.event}: {rule_names(change.rules)}"


def pending(report: Report) -> str:
    """What is said of events that the client has not got, although no rule dropped them."""
    if report.verdict is not Verdict.ARRIVING:
        return "would not be sent" if report.observed else "not sent"
    return "would be held" if report.observed else "held, not sent yet"


def fold_lines(fold: Fold, report: Report) -> Iterator[str]:
    if fold.unchanged:
        yield f"{counted(fold.unchanged, 'event')} unchanged"
    yield from (f"{counted(count, 'more event')} with {rule_names(rules)}" for rules, count in fold.repeats.items())
    if fold.unsent:
        yield f"{counted(fold.unsent, 'event')} {pending(report)}"

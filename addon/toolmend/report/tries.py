"""What a report says of each try: how its request differed, what came back, and what it cost."""

import json
from dataclasses import dataclass, replace
from itertools import islice

from ..jsontext import Json, as_count
from ..protocols.model import Reply, error_message
from ..rules import Rule
from . import posting, reading
from .diff import fields
from .diff.fields import FieldChange
from .record import Fate, Record, Try

_INPUT_KEYS = ("prompt_tokens", "input_tokens", "prompt_eval_count")
_CACHED_INPUT_KEYS = ("cache_read_input_tokens", "cache_creation_input_tokens")  # Messages counts these apart.
_OUTPUT_KEYS = ("completion_tokens", "output_tokens", "eval_count")
_MOST_REQUEST_CHANGES = 200


@dataclass(frozen=True)
class Cost:
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.seconds + other.seconds,
        )


@dataclass(frozen=True)
class TryReport:
    number: int  # From 1.
    fate: Fate
    is_running: bool
    is_continued: bool  # A later try took over from it.
    status: int
    note: str
    cost: Cost
    rules: list[Rule]
    reply: Reply
    request_changes: list[FieldChange]  # From the client's request to this one.
    more_request_changes: int


def report_on_tries(record: Record, *, with_prompt: bool) -> list[TryReport]:
    reports = []
    for number, attempt in enumerate(record.tries, 1):
        changes = fields.compare(record.request.body, json.loads(attempt.request)) if attempt.request else iter(())
        shown = list(islice(changes, _MOST_REQUEST_CHANGES))
        reports.append(
            TryReport(
                number,
                attempt.fate,
                record.running and attempt is record.tries[-1],
                attempt is record.sent and record.continuation is not None,
                attempt.status,
                attempt.note,
                cost_of(record, attempt),
                attempt.rules,
                reply_of(record, attempt, with_prompt=with_prompt),
                shown if with_prompt else [posting.outlined(change) for change in shown],
                sum(1 for _ in changes),
            )
        )
    return reports


def reply_of(record: Record, attempt: Try, *, with_prompt: bool) -> Reply:
    reply = record.read(attempt.reply)
    if attempt.status >= 300:
        document = reading.payload(attempt.reply) if reading.is_plain(attempt.reply) else None
        reply = Reply(error=error_message(document) if document else attempt.reply.decode(errors="replace").strip())
    if reply.error and not with_prompt:
        return replace(reply, error=posting.without_quotations(reply.error, record.request.body))
    return reply


def cost_of(record: Record, attempt: Try) -> Cost:
    usage, timing = record.read(attempt.reply).usage, attempt.timing
    cached = 0 if "prompt_tokens" in usage else sum(_first_count(usage, (key,)) for key in _CACHED_INPUT_KEYS)
    seconds = 0.0 if timing.ended is None else timing.ended - timing.began
    return Cost(_first_count(usage, _INPUT_KEYS) + cached, _first_count(usage, _OUTPUT_KEYS), seconds)


def second_tries(record: Record) -> list[Try]:
    """Those that asked again after a failed turn. A refused request is sent again too, but used no tokens."""
    return [attempt for attempt in record.tries[1:] if Rule.ASKED_AGAIN in attempt.rules]


def _first_count(usage: Json, keys: tuple[str, ...]) -> int:
    return next(filter(None, (as_count(usage.get(key)) for key in keys)), 0)

"""Pairs the calls of a history with their results, and gives both ids that a server takes."""

import hashlib
import re
import string
from collections import Counter, deque
from dataclasses import dataclass, field

from ..draft import Draft
from ..nodes import Node
from ..refusal import RefusalText

NO_RESULT = "No result was recorded for this call."
UNKNOWN_TOOL = "unknown_tool"
_AS_LETTERS = ((string.ascii_letters + string.digits) * 5)[:256].encode()
_ID_LENGTH = 9  # The strictest servers take exactly nine letters and digits, and all others take those too.
_USUAL_ID_LIMIT = 40


@dataclass
class _Turn:
    entries: list[Node]
    calls: list[Node]
    results: list[Node] = field(default_factory=list)


def _pair(draft: Draft, entries: list[Node]) -> tuple[list[_Turn], dict[Node, Node]]:
    """The turns, each with the results of its calls, and each answered call's result.

    Ids repeat across turns, so a result answers the latest turn that waits for its id. Within a turn, calls that
    share an id are answered in order, and so are all of them by results that have none, as in Ollama's protocol.
    """
    layout, turns, answers = draft.layout, [], dict[Node, Node]()
    waiting: dict[str, tuple[_Turn, deque[Node]]] = {}
    for group in layout.turns(entries):
        if draft.role(group[0]) == "tool":
            owner, calls = waiting.get(group[0].text(layout.result_id), (None, deque[Node]()))
            while calls and calls[0] in answers:
                calls.popleft()
            if owner and calls:
                answers[calls.popleft()] = group[0]
                owner.results += group
                continue
        turns.append(turn := _Turn(group, draft.calls(group) if draft.role(group[0]) == "assistant" else []))
        for call in turn.calls:
            for key in {call.text(layout.call_id), ""}:
                if key not in waiting or waiting[key][0] is not turn:
                    waiting[key] = turn, deque()
                waiting[key][1].append(call)
    return turns, answers


def answer_calls(draft: Draft) -> None:
    """Bring each result next to its call. The call may have run, so an added result claims neither outcome."""
    layout, entries = draft.layout, []
    turns, answers = _pair(draft, layout.split(draft.entries))
    for turn in turns:
        entries += turn.entries + turn.results
        for call in turn.calls:
            if call not in answers:
                entries.append(call.beside(layout.new_result(call, NO_RESULT)))
                call.report()
    draft.rewrite(layout.join(entries))


def adopt_results(draft: Draft) -> None:
    """Put a call before each result that has none. As a user's text, the result would gain authority."""
    layout, entries = draft.layout, []
    if layout.is_continued(draft.body.value) or any(entry.text("type") == "item_reference" for entry in draft.entries):
        return  # The server has calls that the request does not show.
    pieces = layout.split(draft.entries)
    answered = set(_pair(draft, pieces)[1].values())
    for piece in pieces:
        if draft.role(piece) == "tool" and piece not in answered:
            entries.append(piece.beside(layout.new_call(piece, piece.text(layout.result_name) or UNKNOWN_TOOL)))
            piece.report()
        entries.append(piece)
    if len(entries) > len(pieces):
        draft.rewrite(layout.join(entries))


def id_limit(refusal: RefusalText, draft: Draft) -> set[str]:
    return {str(_ID_LENGTH if "nine" in refusal.text else refusal.limit(_ID_LENGTH, _USUAL_ID_LIMIT))}


def replace_illegal_ids(draft: Draft, *limits: str) -> None:
    limit = min(map(int, limits))
    _replace_ids(draft, re.compile(f"[a-zA-Z0-9]{{{limit}}}" if limit == _ID_LENGTH else f"[a-zA-Z0-9_-]{{1,{limit}}}"))


def replace_repeated_ids(draft: Draft) -> None:
    _replace_ids(draft, None)


def remove_item_ids(draft: Draft) -> None:
    """In Responses an item has an `id` beside its `call_id`, which only the server that stored it can use."""
    for entry in draft.entries:
        if "call_id" in entry.value or entry.text("type") == "message":
            entry.remove("id")


def _replace_ids(draft: Draft, legal: re.Pattern[str] | None) -> None:
    """Replace the ids that are not `legal` or, with no such pattern, that an earlier call has."""
    layout, uses = draft.layout, Counter[str]()
    turns, answers = _pair(draft, layout.split(draft.entries))
    for turn in turns:
        for call in turn.calls:
            old = call.text(layout.call_id)
            if not legal.fullmatch(old) if legal else uses[old]:
                call.set(layout.call_id, _new_id(old, uses[old]))
            if call in answers and (new := call.text(layout.call_id)):
                answers[call].set(layout.result_id, new)
            uses[old] += 1
        is_orphan = draft.role(turn.entries[0]) == "tool" and not layout.is_continued(draft.body.value)
        if is_orphan and legal and not legal.fullmatch(old := turn.entries[0].text(layout.result_id)):
            turn.entries[0].set(layout.result_id, _new_id(old, -1))


def _new_id(old: str, earlier_uses: int) -> str:
    seed = f"{earlier_uses} {old}".encode(errors="surrogatepass")
    return hashlib.blake2b(seed, digest_size=_ID_LENGTH).digest().translate(_AS_LETTERS).decode()

"""Puts back the reasoning that a server needs in a history, and takes out what it refuses."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

from ....core.finished import FinishedTurn
from ....jsontext import Json, as_object, as_text
from ....protocols.model import argument_text, text_in
from ..draft import Draft
from ..layouts import parts_of
from ..memory import Memo, Position, digest, signatures_in
from ..nodes import Node
from ..refusal import RefusalText

PLACEHOLDER = " "  # Some servers refuse an empty string.
SIGNATURE_PLACEHOLDER = "skip_thought_signature_validator"  # Google's word for a call that Gemini did not make.
_MESSAGE_FIELDS = (
    "reasoning_content",
    "reasoning",
    "reasoning_details",
    "reasoning_text",
    "thinking_blocks",
    "thinking",
)
_CALL_FIELDS = ("extra_content", "thought_signature", "thoughtSignature")
_BLOCK_TYPES = ("thinking", "redacted_thinking", "reasoning")


def restore_reasoning(draft: Draft) -> None:
    """Give each turn what the server sent with its calls."""
    supplies = []
    for turn, position in _positions(draft):
        memos = [(call, memo) for call in draft.calls(turn) if (memo := _recall(draft, call, position))]
        for call, memo in memos:
            _fill(call, memo.signatures)
        supplies += [(turn, memo.reasoning) for _, memo in memos[:1]]
    _supply(draft, supplies)


def pad_calling_turns(draft: Draft) -> None:
    _pad(draft, [turn for turn in _assistant_turns(draft) if draft.calls(turn)])


def pad_all_turns(draft: Draft) -> None:
    _pad(draft, _assistant_turns(draft))


def pad_signatures(draft: Draft) -> None:
    """The first call of a turn carries the signature for all of them."""
    for entry in draft.entries:
        for call in entry.children("tool_calls")[:1]:
            extra = as_object(call.value.get("extra_content"))
            if not (google := as_object(extra.get("google"))).get("thought_signature"):
                signature = call.text("thought_signature") or SIGNATURE_PLACEHOLDER
                call.set("extra_content", extra | {"google": google | {"thought_signature": signature}})


def named_reasoning_fields(refusal: RefusalText, draft: Draft) -> set[str]:
    return set(filter(refusal.names, _MESSAGE_FIELDS + _CALL_FIELDS))


def remove_reasoning_fields(draft: Draft, *fields: str) -> None:
    for entry in draft.entries_of("assistant"):
        for holder in (entry, *entry.children("tool_calls")):
            holder.remove(*fields)


def remove_reasoning_blocks(draft: Draft) -> None:
    _remove_blocks(draft, lambda block: True)


def present_seals(refusal: RefusalText, draft: Draft) -> set[str]:
    """All in the request, since an index in the error may be a gateway's. Those of later turns will stay."""
    holders = [draft.body.children("input"), *(entry.children("content") for entry in draft.entries)]
    blocks = [block.value for blocks in holders for block in blocks if _is_block(block.value)]
    fields = [holder.value[key] for holder, key in _sealed_fields(draft)]
    return {*map(_seal, blocks), *(_fingerprint(argument_text(value)) for value in fields)}


def remove_foreign_reasoning(draft: Draft, *seals: str) -> None:
    foreign = frozenset(seals)
    _remove_blocks(draft, lambda block: _seal(block) in foreign)
    for holder, key in _sealed_fields(draft):
        if _fingerprint(argument_text(holder.value[key])) in foreign:
            holder.remove(key)


def remove_reasoning_ids(draft: Draft) -> None:
    """An item that is only an id holds nothing that the server could use."""
    holdings = ("encrypted_content", "content", "summary")
    _remove_blocks(draft, lambda block: block["type"] == "reasoning" and not any(map(block.get, holdings)))
    for item in _reasoning_items(draft):
        item.remove("id")


def remove_reasoning_content(draft: Draft) -> None:
    for item in _reasoning_items(draft):
        if item.value.get("content"):
            item.remove("content")


def remove_textless_reasoning(draft: Draft) -> None:
    _remove_blocks(draft, lambda block: block["type"] == "reasoning" and not block.get("content"))


def pause_thinking(draft: Draft) -> None:
    """Only while the turn that has no thinking is running: from the user's last own words on."""
    first = None
    for entry in draft.entries:
        if draft.role(entry) == "assistant":
            first = first or entry
        elif draft.role(entry) == "user" and not draft.layout.results(entry):
            first = None
    is_on = as_object(draft.body.value.get("thinking")).get("type") not in (None, "disabled")
    if is_on and first and not _has_blocks([first]):
        draft.body.set("thinking", {"type": "disabled"})
        if management := draft.body.child("context_management"):  # Such an edit is refused with thinking off.
            management.drop("edits", lambda edit: as_text(edit.get("type")).startswith("clear_thinking"))


def remember_turn(draft: Draft, turn: FinishedTurn) -> None:
    # `reasoning` is for display. No server needs it back, and some refuse it.
    needed = {key: value for key, value in turn.reasoning.items() if value and key != "reasoning"}
    position = None
    for call in turn.calls:
        if (signatures := signatures_in(call.extras)) or needed:
            position = position or deque(_positions(draft), maxlen=1)[0][1]
            draft.memory.keep(call.id, call.name, call.arguments, position, needed, signatures)
        needed = {}  # The first call holds it for the turn.


def _positions(draft: Draft) -> Iterator[tuple[list[Node], Position]]:
    """Each turn of the assistant with its position, and last an empty one for the turn that is asked for."""
    first = next((entry.value for entry in draft.entries if draft.role(entry) == "user"), None)
    before = {"content": draft.body.text(draft.layout.history)}  # In Responses it may be a mere string.
    opening, depth = _text_digest(first or before), 0
    for turn in draft.layout.turns(draft.entries):
        if draft.role(turn[0]) == "assistant":
            yield turn, Position(opening, depth, partial(_text_digest, before))
            depth += 1
        before = turn[-1].value
    yield [], Position(opening, depth, partial(_text_digest, before))


def _text_digest(entry: Json) -> bytes:
    return digest(text_in(entry.get("content") or entry.get("output")))


def _assistant_turns(draft: Draft) -> list[list[Node]]:
    return [turn for turn in draft.layout.turns(draft.entries) if draft.role(turn[0]) == "assistant"]


def _pad(draft: Draft, turns: list[list[Node]]) -> None:
    """Some clients do send the text back, but as `reasoning`."""
    _supply(draft, [(turn, draft.layout.new_reasoning(turn[0].text("reasoning") or PLACEHOLDER)) for turn in turns])


def _supply(draft: Draft, supplies: list[tuple[list[Node], Json]]) -> None:
    """Give each turn its reasoning, unless it has some."""
    items = {}
    for turn, reasoning in supplies:
        first, blocks = turn[0], reasoning.get("blocks")
        if not blocks:
            _fill(first, reasoning)
        elif _has_blocks(turn):
            continue
        elif blocks[0].get("type") == "reasoning":
            items[first] = [first.beside(block) for block in blocks]
            first.report()
        else:
            first.set("content", blocks + parts_of(first.value, draft.layout))
    if items:
        draft.rewrite([each for entry in draft.entries for each in (*items.get(entry, ()), entry)])


def _recall(draft: Draft, call: Node, position: Position) -> Memo | None:
    function = draft.layout.inner(call)
    arguments = function.value.get(draft.layout.arguments, function.value.get("input"))
    call_id = call.text(draft.layout.call_id)
    return draft.memory.recall(call_id, function.text("name"), partial(argument_text, arguments), position)


def _fill(node: Node, fields: Json) -> None:
    for key, value in fields.items():
        if value and not node.value.get(key):
            node.set(key, value)


def _has_blocks(turn: list[Node]) -> bool:
    return any(_is_block(node.value) for entry in turn for node in (entry, *entry.children("content")))


def _is_block(value: Json) -> bool:
    return value.get("type") in _BLOCK_TYPES


def _reasoning_items(draft: Draft) -> list[Node]:
    return [entry for entry in draft.entries if _is_block(entry.value)]


def _remove_blocks(draft: Draft, is_unwanted: Callable[[Json], bool]) -> None:
    """A compaction item is encrypted too, but it holds the conversation, so it is no such block."""
    kept = []
    for entry in draft.entries:
        if _is_block(entry.value) and is_unwanted(entry.value):
            entry.report()
            continue
        content = entry.value.get("content")
        if draft.role(entry) == "assistant":
            entry.drop("content", lambda block: _is_block(block) and is_unwanted(block))
        if entry.value.get("content") or not content or entry.value.get("tool_calls"):
            kept.append(entry)
    draft.rewrite(kept)


def _sealed_fields(draft: Draft) -> Iterator[tuple[Node, str]]:
    """Where gateways carry signed reasoning in the chat protocol."""
    for entry in draft.entries:
        for holder in (entry, *entry.children("tool_calls")):
            for key in ("reasoning_details", "thinking_blocks", *_CALL_FIELDS):
                if holder.value.get(key):
                    yield holder, key


def _seal(block: Json) -> str:
    """All unsigned blocks have the same one, so a server that refuses one of them is sent no other."""
    return _fingerprint(as_text(block.get("signature") or block.get("data") or block.get("encrypted_content")))


def _fingerprint(text: str) -> str:
    return digest(text).hex()

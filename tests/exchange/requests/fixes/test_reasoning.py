import pytest

from testkit.conversations import ALL, Call, Result, fixed, prepare, request, rules_of, said, user
from toolmend.exchange.requests import RequestFixer

PASS_BACK = "The `reasoning_content` in the thinking mode must be passed back to the API."
BAD_SIGNATURE = "messages.1.content.0: Invalid `signature` in `thinking` block"


def thinking(signature):
    return {"type": "thinking", "thinking": "Hm.", "signature": signature}


def signed(*signatures, **fields):
    body = request("messages", user(), *(step for each in signatures for step in (Call(), Result())), **fields)
    for message, signature in zip(body["messages"][1::2], signatures, strict=True):
        message["content"][:0] = [] if signature is None else [thinking(signature)]
    return body


def with_fields(**fields):
    body = request("chat", user(), Call(), Result(), said("assistant", "Done."), user())
    body["messages"][1] |= fields
    return body


def with_item(**fields):
    items = [{"type": "reasoning", **fields}] if fields else []
    return request("responses", {"type": "compaction", "encrypted_content": "all"}, user(), *items, Call(), Result())


@pytest.mark.parametrize("given", [{}, {"reasoning_content": None}, {"reasoning_content": ""}])
@pytest.mark.parametrize(
    "error",
    [
        PASS_BACK,
        "thinking is enabled but reasoning_content is missing in assistant tool call message at index 1",
        "Missing `reasoning_content` field in the assistant message at message index 1.",
    ],
)
def test_a_calling_turn_gets_one_space(given, error):
    sent = fixed("chat", with_fields(**given, reasoning=None), error)
    assert sent.body == with_fields(reasoning_content=" ", reasoning=None)
    assert rules_of(sent) == ["reasoning-dropped"]


def test_other_turns_get_it_only_if_that_was_not_enough():
    assert fixed("chat", with_fields(), PASS_BACK, PASS_BACK).body["messages"][3]["reasoning_content"] == " "


def test_text_that_came_back_under_another_name_is_used():
    assert fixed("chat", with_fields(reasoning="Hm."), PASS_BACK).body["messages"][1]["reasoning_content"] == "Hm."


@pytest.mark.parametrize("protocol", ALL)
def test_each_protocol_has_its_placeholder(protocol):
    field = {"messages": "content[].thinking", "responses": "reasoning_text"}.get(protocol, "reasoning_content")
    body = fixed(
        protocol, request(protocol, user(), Call(), Result()), PASS_BACK.replace("reasoning_content", field)
    ).body
    turn = body.get("messages", body.get("input"))[1]
    first = (turn["content"] or [turn])[0]
    assert " " in (first.get("reasoning_content"), first.get("thinking"), first.get("text"))


def test_the_first_call_of_a_turn_gets_the_documented_signature():
    error = "Function call is missing a thought_signature in functionCall parts. This is required for tools to work."
    sent = fixed("chat", request("chat", user(), [Call(), Call("b")], Result(), Result("b")), error)
    first, second = sent.body["messages"][1]["tool_calls"]
    assert first["extra_content"] == {"google": {"thought_signature": "skip_thought_signature_validator"}}
    assert "extra_content" not in second and "reasoning_content" not in sent.body["messages"][1]


@pytest.mark.parametrize(
    "error",
    [
        "for 'role:assistant' the following must be satisfied[('messages.1' : property '{}' is unsupported)]",
        "property 'messages.2.assistant.{}' is unsupported",
        "extra_forbidden: messages.assistant.{}: Extra inputs are not permitted",
    ],
)
@pytest.mark.parametrize("field", ["reasoning_content", "reasoning", "reasoning_details"])
def test_forbidden_reasoning_goes(error, field):
    sent = fixed("chat", with_fields(**{field: "Hm."}) | {"reasoning": {"effort": "low"}}, error.format(field))
    assert (sent.body, rules_of(sent)) == (with_fields() | {"reasoning": {"effort": "low"}}, ["reasoning-refused"])


def test_a_server_that_has_no_thinking_blocks():
    error = "messages.1.content.0: Input tag 'thinking' found using 'type' does not match any of the expected tags"
    assert fixed("messages", signed("a"), error).body == signed(None)


def test_a_server_may_change_its_mind():
    fixer = RequestFixer()
    fixed("chat", with_fields(), PASS_BACK, fixer=fixer)
    assert not fixed("chat", with_fields(), "property 'reasoning_content' is unsupported", fixer=fixer).is_changed
    assert fixed("chat", with_fields(), PASS_BACK, fixer=fixer).body == with_fields(reasoning_content=" ")


@pytest.mark.parametrize(
    "error",
    [
        BAD_SIGNATURE,
        "Invalid signature in thinking",
        "messages.1.content.0.thinking.signature: Field required",
        "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified.",
    ],
)
def test_foreign_thinking_goes_and_later_thinking_stays(error):
    sent = fixed("messages", signed("foreign"), error, fixer=(fixer := RequestFixer()))
    assert (sent.body, rules_of(sent)) == (signed(None), ["reasoning-foreign"])
    assert prepare(fixer, "messages", signed("foreign", "own")).body == signed(None, "own")


def test_thinking_is_off_only_until_the_unsigned_turn_ends():
    on, fixer = {"thinking": {"type": "enabled", "budget_tokens": 1024}}, RequestFixer()
    error = "When `thinking` is enabled, a final `assistant` message must start with a thinking block"
    sent = fixed("messages", signed("foreign", **on), BAD_SIGNATURE, error, fixer=fixer)
    assert sent.body == signed(None, thinking={"type": "disabled"})
    assert rules_of(sent) == ["reasoning-foreign", "thinking-unsigned"]
    later = signed("foreign", **on)
    later["messages"] += [said("assistant", "Done."), user()]
    assert prepare(fixer, "messages", later).body["thinking"] == on["thinking"]


ITEM = {"id": "rs_1", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}], "encrypted_content": "x"}


@pytest.mark.parametrize(
    ("error", "removed"),
    [
        ({"error": {"message": "Bad.", "code": "invalid_encrypted_content"}}, ITEM),
        ("The encrypted content gAAA could not be verified.", ITEM),
        ("Item with id 'rs_1' not found. Items are not persisted when `store` is set to false.", ["id"]),
        ("Invalid 'input[2].content': array too long. Expected an array with maximum length 0, but got 1", ["content"]),
    ],
)
def test_reasoning_items_are_mended_and_a_compaction_stays(error, removed):
    sent = fixed("responses", with_item(**ITEM) | {"store": False}, error)
    assert sent.body == with_item(**{key: ITEM[key] for key in ITEM if key not in removed}) | {"store": False}


@pytest.mark.parametrize(
    ("content", "error"), [(None, "item['content'] is not an array"), ([], "item['content'] is empty")]
)
def test_a_reasoning_item_with_no_text_goes(content, error):
    assert fixed("responses", with_item(**ITEM | {"content": content}), error).body == with_item()

import re

import pytest

from testkit.conversations import ALL, Call, Result, fixed, request, rules_of, user
from toolmend.exchange.requests.fixes.pairing import NO_RESULT, UNKNOWN_TOOL

NO_OUTPUT = "No tool output found for function call call_a."
NINE = "Tool call id was call_a but must be a-z, A-Z, 0-9, with a length of 9."


def outline(body):
    """The calls, results and texts of a history, in order."""
    pending, found = list(body.get("messages") or body["input"])[::-1], []
    while pending:
        item = pending.pop()
        if answered := item.get("tool_call_id") or item.get("tool_use_id") or ("output" in item and item["call_id"]):
            found.append(("result", answered, item.get("content") or item.get("output")))
        elif call_id := item.get("call_id") or item.get("id"):
            found.append(("call", call_id, item.get("function", item)["name"]))
        elif isinstance(inner := item.get("tool_calls") or item.get("content") or item["text"], list):
            pending += inner[::-1]
        else:
            found.append(inner)
    return found


@pytest.mark.parametrize("protocol", ALL)
@pytest.mark.parametrize(
    "error",
    [
        "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'.",
        "messages.2: `tool_use` ids were found without `tool_result` blocks immediately after: call_a.",
        NO_OUTPUT,
        "Not the same number of function calls and responses",
        "Expected toolResult blocks at messages.2.content for the following Ids: call_a",
        "Please ensure that the number of function response parts is equal to the number of function call parts",
        "tool_calls: eine Antwort fehlt",
    ],
)
def test_a_call_gets_a_result_that_claims_nothing(protocol, error):
    sent = fixed(protocol, request(protocol, user("A."), [Call(), Call("b")], Result("b"), user("B.")), error)
    calls = [("call", "call_a", "bash"), ("call", "b", "bash")]
    assert outline(sent.body) == ["A.", *calls, ("result", "b", "kale.csv"), ("result", "call_a", NO_RESULT), "B."]
    assert rules_of(sent) == ["past-call-unanswered"]


@pytest.mark.parametrize("protocol", ALL)
def test_a_displaced_result_goes_to_the_latest_call_with_its_id(protocol):
    body = request(protocol, user("A."), Call(), user("B."), Call(), user("C."), Result())
    call, none, kale = ("call", "call_a", "bash"), ("result", "call_a", NO_RESULT), ("result", "call_a", "kale.csv")
    assert outline(fixed(protocol, body, NO_OUTPUT).body) == ["A.", call, none, "B.", call, kale, "C."]


@pytest.mark.parametrize("protocol", ALL)
@pytest.mark.parametrize(
    "error",
    [
        "Invalid parameter: messages with role 'tool' must be a response to a preceding message with 'tool_calls'.",
        "messages.0.content.0: unexpected `tool_use_id` found in `tool_result` blocks: call_a",
        "No tool call found for function call output with call_id call_a.",
        "Unexpected role 'tool' after role 'user'",
        "invalid params, tool result's tool id(call_a) not found (2013)",
        "Message has tool role, but there was no previous assistant message with a tool call!",
    ],
)
def test_a_result_gets_a_call_and_stays_a_result(protocol, error):
    sent = fixed(protocol, request(protocol, user("A."), Result(), user("B.")), error)
    assert outline(sent.body) == ["A.", ("call", "call_a", UNKNOWN_TOOL), ("result", "call_a", "kale.csv"), "B."]
    assert rules_of(sent) == ["past-result-orphaned"]


@pytest.mark.parametrize("protocol", ALL)
def test_a_second_result_gets_a_call_of_its_own(protocol):
    body = request(protocol, user("A."), Call(), Result(), Result(text="again"))
    errors = "Duplicate tool call id call_a in tool results", "`tool_use` ids must be unique"
    *_, call, result = outline(fixed(protocol, body, *errors).body)
    assert call[1] == result[1] != "call_a" and (call[2], result[2]) == (UNKNOWN_TOOL, "again")


def test_a_result_whose_call_is_on_the_server_is_left_alone():
    body = request("responses", Result(), previous_response_id="resp_1")
    assert fixed("responses", body, "No tool call found for function call output") is None
    assert fixed("responses", body, NINE) is None


def test_results_with_no_ids_answer_calls_in_order():
    call = {"function": {"name": "bash", "arguments": {}}}
    steps = user(), {"role": "assistant", "tool_calls": [call, call]}, *[{"role": "tool", "content": "ok"}] * 2
    assert fixed("ollama", request("ollama", *steps), NO_OUTPUT) is None
    assert fixed("ollama", request("ollama", *steps[:3]), NO_OUTPUT).body["messages"][3]["content"] == NO_RESULT


@pytest.mark.parametrize("protocol", ALL)
@pytest.mark.parametrize(
    ("error", "bad", "good"),
    [
        (NINE, "call_a", "abcDEF123"),
        ("Invalid 'messages[1].tool_calls[0].id': string too long. Expected maximum length 40", "c" * 41, "call_b"),
        ("Invalid 'input[1].call_id': string too long. Expected a string with maximum length 64", "c" * 65, "call_b"),
        ("messages.1.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'", "bash:0", "call_b"),
        ("tool_call_id has 33 characters, and may have at most 32", "c" * 33, "c" * 32),
    ],
)
def test_refused_ids_are_replaced_on_call_and_result(protocol, error, bad, good):
    steps = [Call(bad), Result(bad), Call(good), Result(good), Call(bad), Result(bad)]
    sent = fixed(protocol, request(protocol, user(), *steps), error)
    ids = [step[1] for step in outline(sent.body)[1:]]
    assert ids[::2] == ids[1::2] and ids[2] == good and ids[0] != ids[4]
    assert re.fullmatch("[a-zA-Z0-9]{9}", ids[0]) and rules_of(sent) == ["past-id-refused"]


@pytest.mark.parametrize("protocol", ALL)
def test_a_repeated_id_is_replaced_from_its_second_use(protocol):
    body = request(protocol, user(), [Call(), Call()], Result(), Result())
    ids = [step[1] for step in outline(fixed(protocol, body, "`tool_use` ids must be unique").body)[1:]]
    assert ids[:2] == ids[2:] and ids[0] == "call_a" != ids[1]


def test_the_ids_of_items_go_if_the_server_did_not_store_them():
    body = request("responses", user(), Call(), Result())
    body["input"][1]["id"] = "call_a"
    sent = fixed("responses", body, "Invalid 'input[1].id': 'call_a'. Expected an ID that begins with 'fc'.")
    assert sent.body == request("responses", user(), Call(), Result())

import json

import pytest

from testkit.conversations import ALL, Call, Result, fixed, request, rules_of, said, user
from toolmend.exchange.requests.fixes.contents import EMPTY_FILLER

CUT = '{"command": "ls se'


def text(words):
    return {"type": "text", "text": words}


def calling(protocol, arguments):
    return request(protocol, user(), Call(arguments=arguments), Result())


@pytest.mark.parametrize("protocol", ALL)
@pytest.mark.parametrize(
    "error",
    [
        "Failed to parse tool call arguments as JSON: [json.exception.parse_error.101] parse error at line 1",
        "invalid tool call arguments",
        'The "function.arguments" parameter of the code model must be in JSON format.',
        "arguments must be a valid JSON object string",
        "Expecting ',' delimiter: line 1 column 19 (char 18)",
        "Value looks like object, but can't find closing '}' symbol",
        "Can only get item pairs from a mapping.",
        "messages.1.content.0.tool_use.input: Input should be a valid dictionary",
    ],
)
def test_cut_arguments_are_kept_as_one_string(protocol, error):
    sent = fixed(protocol, calling(protocol, CUT), error)
    assert sent.body == calling(protocol, json.dumps({"invalid_arguments": CUT}, separators=(",", ":")))
    assert rules_of(sent) == ["past-arguments-invalid"]


@pytest.mark.parametrize("protocol", ALL)
def test_arguments_are_respelled_where_nothing_is_lost(protocol):
    spellings = [("", "{}"), (None, "{}"), ("[]", "{}"), ("{'a': 1,}", '{"a":1}'), ('"{\\"a\\": 1}"', '{"a":1}')]
    for given, meant in spellings:
        assert fixed(protocol, calling(protocol, given), "invalid tool call arguments").body == calling(protocol, meant)
    assert fixed(protocol, calling(protocol, '{"a":  1}'), "invalid tool call arguments") is None


@pytest.mark.parametrize("empty", [said("assistant", None), {"role": "assistant"}, said("assistant", [text(" ")])])
@pytest.mark.parametrize(
    "error",
    [
        "invalid message content type: <nil>",
        "Assistant message must contain either 'content' or 'tool_calls'!",
        "messages: text content blocks must be non-empty",
        "messages: text content blocks must contain non-whitespace text",
        "messages.1: all messages must have non-empty content except for the optional final assistant message",
        "the message at position 1 with role 'assistant' must not be empty",
        "Invalid value for 'content': expected a string, got null.",
        "messages[1].content:不能为空",
        "messages[1].content: Inhalt fehlt",
    ],
)
def test_an_empty_turn_of_the_assistant_goes(empty, error):
    sent = fixed("chat", request("chat", user([text("A.")]), empty, user(), Call(), Result()), error)
    assert sent.body == request("chat", user([text("A.")]), user(), Call(), Result())
    assert (rules_of(sent), sent.findings[0].detail.split(", ")[-1]) == (["past-turn-empty"], "messages[1]")


def test_an_empty_turn_of_the_user_stays_so_that_no_prefill_is_made():
    body = request("messages", user(), said("assistant", [text(""), text("Done.")]), user(""))
    sent = fixed("messages", body, "text content blocks must be non-empty")
    assert sent.body == request("messages", user(), said("assistant", [text("Done.")]), user(EMPTY_FILLER))


def test_a_null_result_becomes_empty_and_then_words():
    body, errors = request("chat", user(), Call(), Result(text=None)), ["content: <nil>", "content must not be empty"]
    assert fixed("chat", body, errors[0]).body == request("chat", user(), Call(), Result(text=""))
    assert fixed("chat", body, *errors).body == request("chat", user(), Call(), Result(text=EMPTY_FILLER))


def test_text_beside_calls_is_null_or_empty_as_the_server_wants():
    null, empty = calling("chat", "{}"), calling("chat", "{}")
    empty["messages"][1]["content"] = ""
    assert fixed("chat", null, "messages.1.content: Input should be a valid string").body == empty
    assert fixed("chat", empty, "text content blocks must be non-empty").body == null


@pytest.mark.parametrize("protocol", ALL)
@pytest.mark.parametrize(
    "error",
    [
        "messages[2]: invalid type: sequence, expected a string",
        "Param Incorrect: `text` is not set",
        "tool_call.content must be string",
        "json: cannot unmarshal array into Go struct field ChatRequest.messages.content of type string",
        'can only concatenate str (not "list") to str',
    ],
)
def test_lists_of_text_are_joined(protocol, error):
    sent = fixed(protocol, request(protocol, user([text("A.")]), Call(), Result(text=[text("B."), text("C.")])), error)
    assert sent.body == request(protocol, user("A."), Call(), Result(text="B.\nC."))
    assert rules_of(sent) == ["content-list"]


def test_the_assistants_messages_get_a_type_where_the_server_needs_one():
    sent = fixed("responses", request("responses", user(), said("assistant", "A.")), "Cannot determine type of 'item'")
    assert sent.body["input"] == [user(), said("assistant", "A.") | {"type": "message"}]
    assert rules_of(sent) == ["past-type-missing"]


def test_an_image_in_a_result_is_neither_dropped_nor_given_to_the_user():
    body = request("chat", user(), Call(), Result(text=[text("A."), {"type": "image_url", "image_url": {"url": "u"}}]))
    assert fixed("chat", body, "invalid type: sequence, expected a string") is None

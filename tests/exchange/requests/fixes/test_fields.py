"""The errors are worded as in public reports, or as llama-server and Ollama sent them. The requests are synthetic."""

import pytest

from testkit.conversations import Call, Result, fixed, request, rules_of, said, tool, user

CACHED = {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}
WORDINGS = [
    "{}: Extra inputs are not permitted",
    "Extra inputs are not permitted, field: '{}'",
    "1 validation error for Request\n{}\n  Extra inputs are not permitted",
    "Unsupported parameter: '{}' is not supported with this model.",
    "Unsupported parameter(s): {}",
    "Unknown parameter: '{}'.",
    "Unrecognized request argument supplied: {}",
    "property '{}' is unsupported",
    "Malformed input request: #: extraneous key [{}] is not permitted, please reformat your input",
    'Invalid JSON payload received. Unknown name "{}": Cannot find field.',
    "unknown field `{}`, expected one of `model`, `messages`, `prompt_cache_retention`",
    "create() got an unexpected keyword argument '{}'",
    "{} is not supported",
    "参数 '{}' 有误",
]
HARMLESS = {
    "stream_options": {"include_usage": True},
    "prompt_cache_key": "k",
    "client_metadata": {},
    "metadata": {"user_id": "u"},
    "store": False,
    "parallel_tool_calls": True,
    "tool_choice": "auto",
    "user": "u",
    "stop": None,
}


@pytest.mark.parametrize("wording", WORDINGS)
def test_only_the_named_field_goes(wording):
    body = request("chat", **HARMLESS, prompt_cache_retention="24h")
    for field in HARMLESS:
        sent = fixed("chat", body, wording.format(field))
        assert sent.body == {key: value for key, value in body.items() if key != field}
        assert rules_of(sent) == ["field-refused"]


@pytest.mark.parametrize("wording", WORDINGS)
def test_a_field_that_changes_the_answer_stays(wording):
    meant = {"stop": ["END"], "max_tokens": 9, "response_format": {"type": "json_object"}, "store": True, "n": 2}
    meant |= {"previous_response_id": "resp_1", "tool_choice": "required", "temperature": 0}
    for field in meant:
        assert fixed("chat", request("chat", **meant), wording.format(field)) is None


def test_every_instance_goes_but_no_key_of_the_users():
    def body(block, **marks):
        schema = {"type": "object", "properties": {"cache_control": {"type": "string"}}}
        steps = user([block]), Call(arguments='{"cache_control": 1}'), Result(text=[block])
        return request("messages", *steps, system=[block], tools=[tool("messages", schema=schema, **marks)])

    sent = fixed("messages", body(CACHED, cache_control={}), "tools.3.cache_control: Extra inputs are not permitted")
    assert sent.body == body({"type": "text", "text": "Hi"})
    assert sent.findings[0].detail == (
        "system[0].cache_control, messages[0].content[0].cache_control, "
        "messages[2].content[0].content[0].cache_control, tools[0].cache_control"
    )


def test_fields_of_past_calls_results_and_tools():
    clean = request("chat", user(), Call(), Result())
    body = request("chat", user(), Call(), Result(), tools=[tool("chat", strict=False)])
    body["messages"][1] |= {"refusal": None}
    body["messages"][1]["tool_calls"][0]["index"] = 0
    body["messages"][2]["name"] = "bash"
    paths = [["messages", 1, "refusal"], ["messages", 1, "tool_calls", 0, "index"], ["messages", 2, "name"]]
    paths.append(["tools", 0, "function", "strict"])
    error = {"detail": [{"type": "extra_forbidden", "loc": ["body", *path]} for path in paths]}
    assert fixed("chat", body, error).body == clean


@pytest.mark.parametrize("error", ["Unsupported parameter(s): thinking", '"smollm2" does not support thinking'])
def test_a_thinking_option_goes_where_there_is_no_such_thing(error):
    assert fixed("messages", request("messages", thinking={"type": "enabled"}), error).body == request("messages")


@pytest.mark.parametrize(("protocol", "option"), [("ollama", {"think": True}), ("chat", {"reasoning_effort": "high"})])
def test_thinking_stands_for_whichever_option_asks_for_it(protocol, option):
    error = '"smollm2" does not support thinking'
    assert fixed(protocol, request(protocol, **option), error).body == request(protocol)


def test_context_management_goes_only_if_it_would_clear_no_more_than_thinking():
    def managing(edit):
        body = request("messages", context_management={"edits": [{"type": edit}]})
        return fixed("messages", body, "context_management: Extra inputs are not permitted")

    assert managing("clear_thinking_20251015").body == request("messages") and managing("compact_20260112") is None


def test_a_refused_summary_leaves_the_effort():
    body = request("responses", reasoning={"effort": "high", "summary": "auto"})
    assert fixed("responses", body, "Unsupported parameter: 'reasoning.summary'").body["reasoning"] == {
        "effort": "high"
    }


@pytest.mark.parametrize(
    "error",
    [
        "Thinking mode does not support this tool_choice",
        "The tool_choice parameter does not support being set to required or object in thinking mode",
        "Unsupported value: 'reasoning_effort' does not support 'minimal' with this model.",
        "A maximum of 4 blocks with cache_control may be provided. Found 5.",
        "The response was filtered due to the prompt triggering our content management policy.",
        "Invalid content type. image_url is only supported by certain models.",
        "Invalid 'messages[0].content': string too long. Expected a string with maximum length 1048576",
        "'tools' : maximum number of items is 128",
        "Expected last role User or Tool (or Assistant with prefix True) for serving but got assistant",
    ],
)
def test_what_no_fix_can_cure_is_passed_on(error):
    options = {"thinking": {"type": "enabled"}, "reasoning_effort": "minimal", "user": "u"}
    choice = {"type": "function", "function": {"name": "bash"}}
    body = request("chat", user([CACHED]), said("assistant", "The plan is"), tool_choice=choice, **options)
    assert fixed("chat", body, error) is None

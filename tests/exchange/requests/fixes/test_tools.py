import pytest

from testkit.conversations import ALL, Call, Result, fixed, request, rules_of, tool, user

BASH = tool("responses")
NOTES = {"type": "namespace", "name": "mcp__notes__", "description": "Notes.", "tools": [tool("responses", "find")]}
PATCH = {"type": "custom", "name": "apply_patch", "format": {"type": "grammar", "syntax": "lark", "definition": "a: B"}}
SEARCH = {"type": "web_search"}
ONLY_FUNCTIONS = "'type' of tool must be 'function'"


@pytest.mark.parametrize(
    "error",
    [
        "[] is too short - 'tools'",
        "Invalid 'tools': empty array. Expected an array with minimum length 1, but got an empty array instead.",
        "Invalid value for 'parallel_tool_calls': 'parallel_tool_calls' is only allowed when 'tools' are specified.",
        "When using `tool_choice`, `tools` must be set.",
        "Invalid 'messages[1].tool_calls': empty array. Expected an array with minimum length 1",
    ],
)
def test_empty_lists_go_with_the_options_that_depend_on_them(error):
    answer = {"role": "assistant", "content": "Hi."}
    body = request("chat", user(), answer | {"tool_calls": []}, tools=[], tool_choice="auto", parallel_tool_calls=False)
    sent = fixed("chat", body, error)
    assert (sent.body, rules_of(sent)) == ({"model": "m", "messages": [user(), answer]}, ["tools-empty"])


@pytest.mark.parametrize("protocol", ALL)
def test_a_history_with_calls_gets_a_stub(protocol):
    error = "The toolConfig field must be defined when using toolUse and toolResult content blocks."
    sent = fixed(protocol, request(protocol, user(), Call(), Result(), tools=None), error)
    (stub,) = sent.body["tools"]
    assert {stub.get("function", stub)["name"]} == sent.request.context.stubs and not sent.request.context.tools
    assert rules_of(sent) == ["tools-missing"]


@pytest.mark.parametrize(
    ("protocol", "choice", "plain"),
    [
        ("chat", {"type": "function", "function": {"name": "bash"}}, "required"),
        ("responses", {"type": "function", "name": "bash"}, "required"),
        (
            "responses",
            {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "bash"}]},
            "auto",
        ),
        ("messages", {"type": "tool", "name": "bash"}, {"type": "any"}),
    ],
)
def test_a_named_choice_becomes_the_only_tool(protocol, choice, plain):
    body = request(protocol, tools=[tool(protocol, "read"), tool(protocol)], tool_choice=choice)
    sent = fixed(protocol, body, "Invalid tool_choice type: 'object'. Supported string values: none, auto, required")
    assert (sent.body, rules_of(sent)) == (request(protocol, tool_choice=plain), ["tool-choice-named"])


@pytest.mark.parametrize(
    "error",
    [
        ONLY_FUNCTIONS,
        {"error": {"message": "Invalid", "param": "tools.8.type"}},
        "tools[1]: unknown variant `x`, expected `function`",
        "Only function tools are supported",
    ],
)
def test_all_that_is_no_function_becomes_one_or_goes(error):
    sent = fixed("responses", request("responses", tools=[BASH, NOTES, PATCH, SEARCH]), error)
    bash, find, patch = sent.body["tools"]
    assert (bash, find) == (BASH, tool("responses", "mcp__notes__find", description="Notes."))
    assert (patch["type"], patch["parameters"]["required"], "format" in patch) == ("function", ["input"], False)
    assert patch["description"].endswith("lark grammar:\na: B")
    assert rules_of(sent) == ["tool-custom", "tool-namespace", "tool-hosted"]
    _, own_find, own_patch = sent.original.request.context.tools
    assert sent.request.context.aliases == {"mcp__notes__find": own_find, "apply_patch": own_patch}


def test_a_hosted_tool_stays_if_the_error_is_about_another_or_the_request_demands_it():
    body = request("responses", tools=[NOTES, SEARCH, {"type": "image_generation"}])
    assert fixed("responses", body, "Unsupported tool type: namespace").body["tools"][1:] == body["tools"][1:]
    assert fixed("responses", body, "Tool 'image_generation' is not supported.").body["tools"][1:] == [SEARCH]
    assert fixed("responses", request("responses", tools=[SEARCH], tool_choice=SEARCH), ONLY_FUNCTIONS) is None


def test_flat_names_are_legal_apart_and_used_in_the_history():
    long = NOTES | {"name": "n" * 70}
    body = request(
        "responses", user(), Call(name="find"), Result(), tools=[NOTES, long, tool("responses", "mcp__notes__find")]
    )
    body["input"][1]["namespace"] = NOTES["name"]
    sent = fixed("responses", body, ONLY_FUNCTIONS)
    names = [each["name"] for each in sent.body["tools"]]
    assert len(set(names)) == 3 and max(map(len, names)) == 64 and names[2] == "mcp__notes__find"
    assert sent.body["input"] == request("responses", user(), Call(name=names[0]), Result())["input"]


@pytest.mark.parametrize(
    "error", ["Cannot determine type of 'item'", 'input[1]: unknown input item type: "custom_tool_call"']
)
def test_past_custom_calls_are_retyped(error):
    call = {"type": "custom_tool_call", "id": "ctc_1", "call_id": "call_a", "name": "apply_patch", "input": "+a"}
    result = {"type": "custom_tool_call_output", "call_id": "call_a", "output": "kale.csv"}
    sent = fixed("responses", request("responses", user(), call, result), error)
    assert sent.body == request("responses", user(), Call(name="apply_patch", arguments='{"input":"+a"}'), Result())


def test_past_hosted_calls_go():
    body = request("responses", user(), {"type": "web_search_call", "id": "ws_1"}, user())
    sent = fixed("responses", body, 'input[1]: unknown input item type: "web_search_call"')
    assert (sent.body["input"], sent.findings[0].detail) == ([user(), user()], "input[1]")


def test_custom_tools_in_chat():
    body = request("chat", user(), Call(), Result(), tools=[{"type": "custom", "custom": {"name": "bash"}}])
    body["messages"][1]["tool_calls"] = [{"id": "call_a", "type": "custom", "custom": {"name": "bash", "input": "ls"}}]
    sent = fixed(
        "chat", body, 'Failed to parse tools: Unsupported tool type: {"type":"custom","custom":{"name":"bash"}}'
    )
    assert sent.body["messages"] == request("chat", user(), Call(arguments='{"input":"ls"}'), Result())["messages"]
    assert sent.body["tools"][0].keys() == {"type", "function"} and sent.request.context.aliases["bash"].freeform


@pytest.mark.parametrize(
    "error",
    [
        "Invalid schema for function 'bash': 'required' must be an array that includes every key in properties",
        "Invalid schema for function 'bash': 'additionalProperties' must be supplied and set to false",
        "In context=(), 'additionalProperties' is required to be supplied and to be false.",
        "Tools with strict=True are not supported by this model",
        "The compiled grammar is too large, which would cause performance issues.",
        "Too many strict tools (30). The maximum number of strict tools supported is 20.",
    ],
)
def test_strict_is_turned_off(error):
    sent = fixed("chat", request("chat", tools=[tool("chat", strict=True)]), error)
    assert (sent.body["tools"], rules_of(sent)) == ([tool("chat", strict=False)], ["schema-strict"])


def test_strict_goes_where_it_is_not_known():
    body = request("messages", tools=[tool("messages", strict=True)])
    assert fixed("messages", body, "tools.0.custom.strict: Extra inputs are not permitted").body == request("messages")

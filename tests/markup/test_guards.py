"""When markup must stay text, and what the refusal says."""

from dataclasses import replace

import pytest

from tests.markup.replies import CONTEXT, play, recover, tool

LS = ("run", {"command": "ls"})
JSON = '{"name": "run", "arguments": {"command": "ls"}}'
CALL = f"<tool_call>\n{JSON}\n</tool_call>"
OPEN = "<tool_call>\n<function=run>\n<parameter=command>\n"
XML = f"{OPEN}ls\n</parameter>\n</function>\n</tool_call>"
DRAFT = CALL.replace("ls", "rm")

FAILURES = {"undeclared": "UNDECLARED", "cut-short": "CUT", "ambiguous": "UNREADABLE"}
REFUSED = {
    "undeclared": [
        XML.replace("run", "walk") + CALL,
        XML.replace("<function=run>", ""),
        XML.replace("run", "walk"),
        XML.replace("run", "save").replace("ls", CALL),
        '<|tool_call_begin|>call_81<|tool_call_argument_begin|>{"command": "ls"}<|tool_call_end|>',
        f'[TOOL_CALLS][{JSON}, {{"name": "walk", "arguments": {{}}}}]',
    ],
    "quoted": [
        f"```xml\n{XML}",
        f"~~~\n```\n{XML}",
        f"````\n```\n{XML}",
        f"```\n``` no\n{XML}",
        f"```\n       ```\n{XML}",
        f"Like so: ```xml\n{XML}",
        f"It writes `{XML}` and stops.",
        f"It writes `` a ` {CALL} ``.",
        f"It writes `\n{CALL}`.",
        f"> It says:\n{CALL}",
        f"    {CALL}",
    ],
    "drafted": [
        f"{CALL}\nShall I?",
        f"[{CALL}]",
        f"{CALL.replace('run', 'walk')} is no tool of mine.",
        'sample = "<tool_call>get_time</tool_call>"',
        "<tools>\n<function=get_time>\n</function>\n</tools>",
        XML.replace("ls", "a\n</parameter>\n</function>\nb"),
        XML.replace("ls", "```\n</parameter>\n</function>\n```\nb"),
    ],
    "mentioned": [
        "The <tool_call> tag opens it.",
        "Use <tool_call> and </tool_call>.",
        "It is <function=run> in that dialect.",
        "It is <function=apply_patch> and ends with </function>",
        "It is <tool_call>apply_patch and ends with </tool_call>",
        "Models end with the <tool_call> tag.",
        "It ends with <tool_call>",
        '<function=run> is called a "header"',
        "<tool_call>\nthe call goes here\n</tool_call>",
        "<tool_call>标签的用法",
        'Write <tool_call>{"name": "run", "arguments": {...}} to call it.',
        "<function=run></function>\n<function=get_time></function>",
    ],
    "cut-short": [
        "<tool_call>",
        "<tool_call>wri",
        "<｜DSML｜function_calls",
        f"{CALL}\n<function=run>",
        "<tool_call><function=write_file><parameter=path>a</parameter><parameter=content>b</function>",
        f"{OPEN}rm -r work",
        "<function=write_file>\n<parameter=path>\na\n</parameter>",
        f"{OPEN}echo </tool_call>",
        f"{OPEN}rm -r w\n{XML}",
        f"{CALL}\n{OPEN}rm",
        CALL[:-16],
        '<|open|>call tool="run"<|sep|><|open|>argument key="command"<|sep|>lsargument<|sep|><|close|>call<|sep|>',
        "<tool_call>run<arg_key>command</arg_key><arg_value>echo <arg_key>a</arg_key><arg_value>b</arg_value>",
        "<tool_call>write_file<arg_key>path</arg_key><arg_value>a</arg_value>",
        "<tool_call>write_file<arg_key>path</arg_key><arg_value>a</arg_value></tool_",
        "<tool_call>run<arg_key>command</arg_key><arg_value>ls</arg_value><arg_k",
    ],
    "ambiguous": [
        XML.replace("ls", "a\n</parameter>\n</function>"),
        CALL.replace('"ls"', '"echo "a" b"'),
        '<tool_call>{"command": "ls"}</tool_call>',
        "<tool_call>\n<function=run>\nls -la\n</function>\n</tool_call>",
        "<tool_call>\nrun ls -la\n</tool_call>",
        "<tool_call>run(ls -la)</tool_call>",
        """<invoke name="run"><parameter name="command">grep '<parameter name="timeout">' f</parameter></invoke>""",
        """<function=get_forecast><parameter=town>a <parameter=hours> b</parameter></function>""",
        XML.replace("ls", "a\n</parameter>\n<parameter=command>\nb"),
        CALL.replace("}}", "}"),
        '<tool_call>{"name": "run", "command": "ls"}</tool_call>',
        '<tools>{"name": "run", "description": "Runs.", "parameters": {"type": "object"}}</tools>',
        "call:run{command:echo a,timeout:5}",
        "call:run{command:a,b:c}",
        "<tool_call>run<arg_key>command</arg_key><arg_key>timeout</arg_key><arg_value>5</arg_value></tool_call>",
        "<|tool_call>call:run{command:echo a, b}<tool_call|>",
    ],
    "lookalike": [
        f"{JSON}\nis how it looks.",
        JSON.replace("}}", '}, "note": 1}'),
        JSON.replace('"ls"', "5"),
        '{"name": "get_time", "parameters": {"type": "object", "properties": {}}}',
        '<tools>{"name": "run", "parameters": {"type": "object", "properties": {}}}</tools>',
        JSON.replace("}}", ', "timeout": "soon"}}'),
        "run{command:ls} lists them.",
        "[get_time()] returns the time.",
        "It writes: call:run{command:ls}",
    ],
}


@pytest.mark.parametrize(("guard", "text"), [(guard, text) for guard in REFUSED for text in REFUSED[guard]])
def test_refused_text_passes_unchanged(guard, text):
    result = recover(text)
    assert (result.text, result.calls, result.refused) == (text, [], [f"markup-{guard}"])
    is_marked = not text.startswith("call:")
    assert result.failure == (FAILURES.get(guard) if is_marked else None)
    assert result.text_if_dropped == ("" if result.failure else text)


@pytest.mark.parametrize(
    "text",
    [
        "if (a < b && c[0] > d) { call(); }",
        f"Send this: {JSON}",
        f"```json\n{JSON}\n```",
        '{"name": "Ada", "parameters": {"age": 36}}',
        '{"example": "<tool_call>get_time</tool_call>"}',
        '{"deep": ' + "[" * 500 + "]" * 500 + "}",
        "[print(x) for x in xs]",
        "run the tests",
        'run(command="ls")',
        "<tools>get_time</tools>",
        "<xsl:function>\n</function>",
        "functools[0]",
        "Vec<param",
        " \n",
    ],
)
def test_text_with_no_marker_gets_no_refusal(text):
    result = recover(text)
    assert (result.text, result.calls, result.refused) == (text, [], [])


@pytest.mark.parametrize(
    ("change", "text", "guard"),
    [
        ({"permitted": frozenset()}, XML, "not-permitted"),
        ({"permitted": frozenset({"get_time"})}, CALL, "not-permitted"),
        ({"permitted": frozenset()}, CALL.replace("run", "walk"), "not-permitted"),
        ({"json_format": True}, JSON, "lookalike"),
    ],
)
def test_the_request_can_rule_a_call_out(change, text, guard):
    result = recover(text, context=replace(CONTEXT, **change))
    assert (result.text, result.calls, result.refused) == (text, [], [f"markup-{guard}"])


@pytest.mark.parametrize(
    "before",
    [
        f"```\n{DRAFT}\n```\n",
        "```\ncode\n```",
        "```\r\ncode\r\n```\r\n",
        "Press the ` key.\n",
        "An escaped \\` is text. ",
        "The `<tool_call>` tag: ",
        "The <tool_call> tag: ",
        "```inline``` code\n",
        XML.replace("run", "walk") + " No.\n",
        "Press the ` key. ",
        "It opens with <tool_call>\n\n",
        "> A quotation.\n\n",
        "1. A step.\n\n    ",
        "- A step.\n  ```\n  code\n",
    ],
)
def test_a_real_call_after_a_doubtful_one(before):
    result = recover(before + CALL)
    assert (result.text, result.calls) == (before, [LS])


def test_no_call_in_a_reply_that_was_cut():
    for content, reasoning in (CALL, ""), ("", CALL):
        result = recover(content, reasoning, whole=False)
        assert (result.text, result.calls, result.refused) == (content, [], ["markup-cut-short"])
        assert (result.failure, result.text_if_dropped) == ("CUT", "")


def test_only_a_failed_last_word_can_be_dropped():
    result = recover(f"{DRAFT} No, this:\n{OPEN}rm -r")
    assert (result.failure, result.text_if_dropped) == ("CUT", f"{DRAFT} No, this:\n")
    assert recover(f"{OPEN}rm -r", native=[LS]).failure is None
    assert recover("Hi.", f"{OPEN}rm -r").failure is None
    assert recover("", f"{OPEN}rm -r").failure == "CUT"


@pytest.mark.parametrize(
    "silence", ["", " \n", "<think>Hmm.", "<think>Hmm.</think>\n", "<|channel>thought\nHmm.<channel|>"]
)
def test_a_reply_with_no_text_for_the_user_is_silent(silence):
    assert recover(silence).is_silent
    assert not any(play([f"{silence}</think>{text}"]).is_silent for text in ("Hi.", JSON, OPEN))


def test_a_call_with_no_marker_can_be_kept_as_text():
    result = recover(f" {JSON}\n")
    assert (result.text, result.text_if_kept) == ("", f" {JSON}\n")


def test_a_near_miss_in_markup_is_reported_and_can_be_turned_off():
    text = CALL.replace("run", "RUN")
    [repair] = recover(text).found[0].repairs
    assert (str(repair.rule), repair.detail) == ("name-near-miss", "`RUN` became `run`.")
    assert recover(text, disabled=["name-near-miss"]).text == text


def test_bare_data_that_shares_no_key_with_the_tool_stays():
    result = recover(
        '{"name": "find", "arguments": {"age": 36}}', context=replace(CONTEXT, tools=[tool("find", q="string")])
    )
    assert (result.calls, result.refused) == ([], ["markup-lookalike"])


def test_markerless_recovery_has_its_own_switch():
    assert recover(JSON).edit_rules == {"markup-markerless"}
    assert recover(JSON, disabled=["markup-markerless"]).text == JSON
    assert recover(CALL, disabled=["markup-markerless"]).calls == [LS]


@pytest.mark.parametrize(
    ("reasoning", "content", "shown", "calls"),
    [
        (f"{DRAFT}\nNo.\n{CALL}\n{XML}\n", "\n\n", "", [LS, LS]),
        (f"{CALL}\n</think>", "", "", [LS]),
        (f"{CALL}\nNo.", "", "", []),
        (CALL, "It is 144.", "It is 144.", []),
        (DRAFT, CALL, "", [LS]),
        (f"{OPEN}rm -r", f"Looking.\n{XML}", "Looking.\n", [LS]),
        (f"{OPEN}rm -r", f"Looking.\n{CALL}", "Looking.\n", [LS]),
        ("```\nan open fence", CALL, "", [LS]),
        ("I will use <tool_call>", "get the time", "get the time", []),
        (f"{CALL}\n{OPEN}", XML.removeprefix(OPEN), "", [LS, LS]),
        ("", f"<think>{DRAFT} No.</think>\n{CALL}", f"<think>{DRAFT} No.</think>", [LS]),
        ("", f"<think>{CALL}</think>\n", "<think></think>", [LS]),
        ("", f"<think>So: {CALL}", "<think>So: ", [LS]),
        ("", f"<think>{CALL}</think>Hi.", f"<think>{CALL}</think>Hi.", []),
        ("", f"[THINK]```\n[/THINK]{JSON}", "[THINK]```\n[/THINK]", [LS]),
        ("", f"{DRAFT} No.</think>{CALL}", f"{DRAFT} No.</think>", [LS]),
        ("", f"{CALL}</think>Hi.", f"{CALL}</think>Hi.", []),
        ("", f"<thought>{CALL}</thought>Hi.", f"<thought>{CALL}</thought>Hi.", []),
        ("", f"{CALL} No.<|END_THINKING|>Hi.", f"{CALL} No.<|END_THINKING|>Hi.", []),
        ("", f"<think>{DRAFT}</think>{CALL}", f"<think>{DRAFT}</think>", [LS]),
        ("", f"<think></think>So.<think>{DRAFT}</think>", f"<think></think>So.<think>{DRAFT}</think>", []),
        (CALL, "</think>\n", "</think>", [LS]),
        ("", f"A <think> tag. {CALL}", "A <think> tag. ", [LS]),
    ],
)
def test_drafts(reasoning, content, shown, calls):
    result = recover(content, reasoning)
    assert (result.text, result.calls) == (shown, calls)


def test_faults_in_reasoning_are_reported_only_if_they_explain_the_reply():
    undeclared = CALL.replace("run", "walk")
    assert recover("", undeclared).refused == ["markup-undeclared"]
    assert recover("Hi.", undeclared).refused == ["markup-drafted"]
    assert recover("Hi.", "A <tool_call> tag.").refused == []
    assert recover("Hi.", CALL).refused == ["markup-drafted"]
    assert recover("", JSON).calls == []


@pytest.mark.parametrize(
    "leftover",
    [
        XML,
        "</tool_call>",
        "</_call>",
        "</parameter>\n</function>\n</tool_call>\n",
        "<｜DSML｜function_calls",
        OPEN[:-14],
    ],
)
def test_leftovers_beside_a_native_call_are_removed(leftover):
    result = recover(f"On it.\n{leftover}", native=[("run", {"command": "ls"})])
    assert (result.text, result.calls, result.refused) == ("On it.\n", [], [])
    assert recover(leftover, native=[LS], disabled=["markup-beside-native-call"]).text == leftover


@pytest.mark.parametrize(
    "text",
    [
        "我来搜索<tool_call>标签的用法",
        "<tool_call>标签的用法",
        'It misses "</tool_call>" so let me look.',
        "Let me search for </tool_call>",
        "搜索<tool_call>",
        "Let me search for <function=run>",
        "Let me search for <｜DSML｜function_calls",
        "One.\n</tool_call>\nTwo.",
        "<function>\n</function>\nis XML.",
        f"{CALL} is what I will run.",
    ],
)
def test_a_sentence_beside_a_native_call_keeps_its_words(text):
    assert recover(text, native=[LS]).text == text


@pytest.mark.parametrize("arguments", [{"command": "pwd"}, None])
def test_different_markup_beside_a_native_call_stays(arguments):
    result = recover(XML, native=[("run", arguments)])
    assert (result.text, result.calls, result.refused) == (XML, [], ["markup-ambiguous"])

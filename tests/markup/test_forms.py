"""Sloppy and stripped forms, awkward values, and framing."""

import pytest

from testkit.families import FAMILIES
from tests.markup.replies import recover, tool
from toolmend import limits
from toolmend.context import RequestContext

LS = ("run", {"command": "ls"})
LS_5 = ("run", {"command": "ls", "timeout": 5})
TIME = ("get_time", {})
JSON = '{"name": "run", "arguments": {"command": "ls"}}'
VALUE = "<arg_value>ls</arg_value>"
PAIR = f"<tool_call>run<arg_key>command</arg_key>{VALUE}"
PATCH = "*** Begin Patch\n+</function> stays\n*** End Patch"

SLOPPY = {
    "no wrapper": ("<function=run>\n<parameter=command>\nls\n</parameter>\n</function>\n</tool_call>", [LS]),
    "no wrapper closer": ("<tool_call>\n<function=get_time>\n</function>", [TIME]),
    "no value closers": (
        "<function=run>\n<parameter=command>\nls\n<parameter=timeout>\n5\n</function>",
        [LS_5],
    ),
    "no inner closers": ("<tool_call><function=run><parameter=command>ls</tool_call>", [LS]),
    "no inner closers, twice": ("<tool_call><function=run><parameter=command>ls</tool_call>" * 2, [LS, LS]),
    "no function closer": ("<tool_call><function=run><parameter=command>ls</parameter></tool_call>", [LS]),
    "no closers after the last value": ("<function=run>\n<parameter=command>\nls\n</parameter>\n", [LS]),
    "half an invoke's closer": ('<invoke name="run"><parameter name="command">ls</parameter></inv', [LS]),
    "header's start lost": ("run>\n<parameter=command>\nls\n</parameter>\n</function>\n" * 2, [LS, LS]),
    "header's bracket lost": ("<tool_call>\nfunction=run>\n<parameter=command>\nls\n</parameter>\n</function>", [LS]),
    "JSON in the header": ('<function=run={"command": "ls"}</function><function=get_time({})></function>', [LS, TIME]),
    "bracket": ('[Tool call: run({"command": "ls"})]\n[Calling tool: run(command="ls")]', [LS, LS]),
    "bracket, then JSON": ('[Tool Call: run]\nArguments: {"command": "ls"}\n[tool_call: get_time]', [LS, TIME]),
    "bracket tags": (f"[TOOL_REQUEST]{JSON}[END_TOOL_REQUEST]", [LS]),
    "opener for closer": (f"<tool_call>{JSON}\n<tool_call>", [LS]),
    "unknown end token": (f"<tool_call>{JSON}</tool_call>\n<|observation|>", [LS]),
    "respelt name": (f"<tool_call>{JSON.replace('run', 'Run')}", [LS]),
    "respelt key, typed as the declared one": (
        "<function=run><parameter=Command>7</parameter></function>",
        [("run", {"Command": "7"})],
    ),
    "wrapped": (f'<tool_call>{{"name": "multi_tool_use.parallel", "arguments": {{"a": [{JSON}, {JSON}]}}}}', [LS, LS]),
    "raw backslashes": ("<tool_call>" + JSON.replace("ls", r"C:\Users\new"), [("run", {"command": r"C:\Users\new"})]),
    "CRLF": ("<function=run>\r\n<parameter=command>\r\nls\r\n</parameter>\r\n</function>\r\n", [LS]),
    "JSON for parameters": ('<function=run>{"command": "ls"}</function>', [LS]),
    "mixed dialects": ('<function=run><parameter name="command">ls</parameter></invoke>', [LS]),
    "single and no quotes": ("<invoke name='run'><parameter name=command>ls</parameter></invoke>", [LS]),
    "self-closing": ('<｜DSML｜tool_calls><｜DSML｜invoke name="get_time"/></｜DSML｜tool_calls>', [TIME]),
    "JSON in an invoke": ('<｜DSML｜invoke name="run">\n{"command": "ls"}\n</｜DSML｜invoke>', [LS]),
    "other bars": (
        '<‖DSML‖toolcalls><||DSML||invoke name="get_time"></｜｜DSML｜｜invoke></|DSML|tool>',
        [TIME],
    ),
    "prefixed closers": (
        '<invoke name="run"><parameter name="command">ls</｜DSML｜parameter></｜DSML｜invoke>',
        [LS],
    ),
    "no value opener": ("<tool_call>run\n<arg_key>command</arg_key>\nls</arg_value>\n</tool_call>", [LS]),
    "no pair closers": (
        "<tool_call>run<arg_key>command</arg_key><arg_value>ls<arg_key>timeout</arg_key><arg_value>5</tool_call>",
        [LS_5],
    ),
    "no closer": (PAIR, [LS]),
    "half a closer": (f"{PAIR}\n</tool_", [LS]),
    "no closer before the next call": (f"{PAIR}\n{PAIR}</tool_call>", [LS, LS]),
    "no key closer": (f"<tool_call>run<arg_key>command{VALUE}</tool_call>", [LS]),
    "value closer with no value": ("<tool_call>get_time</arg_value></tool_call>", [TIME]),
    "value closer for function closer": (
        "<function=run>\n<parameter=command>\nls\n</parameter>\n</parameter>\n</tool_call>",
        [LS],
    ),
    "padding round a borrowed key": ('<function=run>\n<parameter name="command">\nls\n</parameter></function>', [LS]),
    "self-closing parameter": (
        '<invoke name="write_file"><parameter name="content"/>\n<parameter name="path">a</parameter></invoke>',
        [("write_file", {"content": "", "path": "a"})],
    ),
    "wrapper with no bracket": ('<｜DSML｜function_calls\n<｜DSML｜invoke name="get_time"/>', [TIME]),
    "spaces lost": ('<functionname="run"><paramĠname="command">ls</param></function>', [LS]),
    "separator after a call": ('<steptml:invoke name="get_time"/><｜tool_call_end｜><｜tool_sep｜>' * 2, [TIME, TIME]),
    "commas in an array": (f"<|tool_call|>[{JSON} {JSON},]<|/tool_call|>", [LS, LS]),
    "empty arguments": ("<|tool_call_begin|>get_time:2<|tool_call_argument_begin|><|tool_call_end|>", [TIME]),
    "numbered name, no opener": ('functions.run:4<|tool_call_argument_begin|>{"command": "ls"}', [LS]),
    "channel token lost": ('commentary to=functions.run json<|message|>{"command":"ls"}', [LS]),
    "notation's word lost": ('<|tool_call>run{command:<|"|>ls<|"|>}<tool_call|>', [LS]),
    "notation's word and opener lost": ('run{command:<|"|>ls<|"|>}', [LS]),
    "colon before the notation": ("<|tool_call>:call:get_time{}", [TIME]),
    "stripped word, then optional": ("call:run{command:ls,timeout:5}", [LS_5]),
    "stripped, with a comma": (
        "call:run{timeout:5,command:cut -f 1,2}",
        [("run", {"timeout": 5, "command": "cut -f 1,2"})],
    ),
    "bare, with a quoted number": (JSON.replace("}}", ', "timeout": "5"}}'), [("run", LS[1] | {"timeout": "5"})]),
    "bare, with a further key": (JSON.replace("}}", ', "why": "look"}}'), [("run", LS[1] | {"why": "look"})]),
    "doubled key tags": (
        f"<tool_call>run<arg_key><arg_key>command</arg_key></arg_key>{VALUE}</tool_call>",
        [LS],
    ),
    "doubled key": (f"<tool_call>run{'<arg_key>command</arg_key>' * 2}{VALUE}</tool_call>", [LS]),
    "name and key glued": (f"<tool_call>runcommand</arg_key>{VALUE}</tool_call>", [LS]),
    "no key opener": (f"<tool_call>run\ncommand</arg_key>{VALUE}</tool_call>", [LS]),
    "wrapper for key opener": (f"<tool_call>run<tool_call>command</arg_key>{VALUE}</tool_call>", [LS]),
    "no JSON closer": (f"<tool_call>{JSON}<tool_call>{JSON}", [LS, LS]),
    "doubled opener": (f"<tool_call>\n<tool_call>\n{JSON}\n</tool_call>", [LS]),
    "brace too many": (f"<tool_call>{JSON}}}\n</tool_call>", [LS]),
    "fence inside a wrapper": (f"<tool_call>\n```json\n{JSON}\n```\n</tool_call>", [LS]),
    "arguments as a string": (r'<tool_call>{"name": "run", "arguments": "{\"command\": \"ls\"}"}', [LS]),
    "arguments left out": ('<tool_call>{"name": "get_time"}</tool_call>', [TIME]),
    "Python's spelling": ("<tool_call>{'name': 'run', 'arguments': {'command': 'ls',},}</tool_call>", [LS]),
    "nested function": (f'<tool_call>{{"type": "function", "function": {JSON}}}</tool_call>', [LS]),
    "stop token": (f"<tool_call>{JSON}</tool_call><|im_end|>", [LS]),
    "junk in a section": (
        "<|tool_calls_section_begin|> now: <|tool_call_begin|>run<|tool_call_argument_begin|>"
        '{"command": "ls"}<|tool_call_end|>',
        [LS],
    ),
    "no [ARGS]": ('[TOOL_CALLS]run{"command": "ls"}', [LS]),
    "role header": (f"function call<|role_sep|>\n{JSON}", [LS]),
    "name before the opener": (
        'run<|content_invoke_tool_json|>{"name": "run", "args": {"command": "ls"}}',
        [LS],
    ),
    "call on any channel": ('<|channel|>analysis to=functions.run code<|message|>{"command":"ls"}', [LS]),
    "stop token left out": (
        ' to=run<|channel|>analysis <|constrain|>xml<|message|><rfl:parameter name="command">\nls\n</rfl:parameter>',
        [LS],
    ),
    "JSON in parentheses": ('<|tool_call|>call:run({"command": "ls"})', [LS]),
    "notation's opener lost": ('call:run{command:<|"|>ls<|"|>}<tool_call|><|tool_response>', [LS]),
    "ordinary quotes": ("<|tool_call>call:run{command: \"ls\", 'timeout': 5}<tool_call|>", [LS_5]),
    "equals for colon": ('<|tool_call>call:run{command=<|"|>ls<|"|>}<tool_call|>', [LS]),
    "stripped notation": ("call:run{timeout:5,command:ls}call:get_time{}", [LS_5, TIME]),
    "stripped, then required": (
        "call:write_file{content:007,path:http://a/b}",
        [("write_file", {"content": "007", "path": "http://a/b"})],
    ),
    "stripped, recipient first": (' to=functions.runcommentary json{"command":"ls"}', [LS]),
    "free text": (f"<function=apply_patch>\n{PATCH}\n</function>", [("apply_patch", {"input": PATCH})]),
    "free text under a key": (
        "<function=apply_patch><parameter=patch>[1]</parameter></function>",
        [("apply_patch", {"patch": "[1]"})],
    ),
}


@pytest.mark.parametrize(("text", "calls"), SLOPPY.values(), ids=SLOPPY)
def test_sloppy_form(text, calls):
    result = recover(text)
    assert (result.calls, result.text, result.refused) == (calls, "", [])


def qwen(content):
    return (
        "<tool_call>\n<function=write_file>\n<parameter=path>\na\n</parameter>\n"
        f"<parameter=content>\n{content}\n</parameter>\n</function>\n</tool_call>"
    )


@pytest.mark.parametrize(
    "content",
    [
        "",
        "\n  indented \n\n",
        "&amp; &lt;",
        "a </parameter> b </function> c </tool_call> d",
        "</parameter>",
        "<parameter=path>\nused already",
        "<tools>\n<function name='f'>\n</function>\n</tools>",
        '<test>\n<parameter name="a">1</parameter>\n<parameter name="b">2</parameter>\n</test>',
        "<parameter=a>1</parameter><parameter=b>2</parameter></function> and so on",
        "Use <function=NAME><parameter=KEY> here",
        "ends with\n</function>\n</tool_call>",
        f"An example:\n{qwen('inner')}\n{qwen('second')}\nThe end.",
        f"<tool_call>\n{JSON}\n</tool_call>\n" * 2,
        "```\nan open fence",
    ],
)
def test_a_raw_value_comes_back_exactly(content):
    assert recover(qwen(content) * 2).calls == [("write_file", {"path": "a", "content": content})] * 2


@pytest.mark.parametrize(
    ("attribute", "raw", "value"),
    [("", "3", 3), (' string="true"', "3", "3"), (' string="false"', '"3"', "3"), ("", "soon", "soon")],
)
def test_a_stated_type_beats_the_schema(attribute, raw, value):
    text = f'<invoke name="run"><parameter name="timeout"{attribute}>{raw}</parameter></invoke>'
    assert recover(text).calls == [("run", {"timeout": value})]


def test_a_value_may_be_xml_with_the_dialects_own_tags():
    xml = '<test><parameter name="a">1</parameter><parameter name="b">2</parameter></test>'
    text = f'<invoke name="run"><parameter name="command">{xml}</parameter></invoke>'
    assert recover(text).calls == [("run", {"command": xml})]


@pytest.mark.parametrize(
    "xml",
    [
        '<svc>\n<parameter name="timeout">30</parameter>\n</svc>',
        '<parameter name="timeout">soon</parameter>',
        '<parameter name="a">1</parameter>\n<parameter name="timeout">2</parameter><parameter name="b">3</parameter>.',
    ],
)
@pytest.mark.parametrize("rest", [{}, {"timeout": 5}])
def test_a_value_may_hold_the_key_of_another_parameter(xml, rest):
    call = ("run", {"command": f"cat <<EOF\n{xml}", **rest})
    assert recover(FAMILIES["anthropic-style"]([call])).calls == [call]


def test_entities_are_decoded_only_where_the_dialect_has_them():
    text = '<function name="run"><param name="command">a &amp;&amp; b &amp;lt;</param></function>'
    assert recover(text).calls == [("run", {"command": "a && b &lt;"})]
    text = '<|open|>call tool="run"<|sep|><|open|>argument key="&quot;&amp;"<|sep|>&amp;'
    assert recover(f"{text}<|close|>argument<|sep|><|close|>call<|sep|>").calls == [("run", {'"&': "&amp;"})]


@pytest.mark.parametrize(
    ("literal", "value"),
    [
        (r'"C:\dir\new"', r"C:\dir\new"),
        (r'"a\\n\n(\777)"', "a\\n\n(\\777)"),
        (r"r'\d\n'", r"\d\n"),
        ('"""say "hi"\n"""', 'say "hi"\n'),
        (r'"\ud83d\ude00 数\é"', "😀 数\\é"),
        ("(true, None, -1e3,)", [True, None, -1000.0]),
        ("{'a': [null]}", {"a": [None]}),
    ],
)
def test_python_literals(literal, value):
    assert recover(f"<|python_start|>[run(command={literal})]").calls == [("run", {"command": value})]


@pytest.mark.parametrize("argument", ['"ls"', "command=ls", "command=open('x')", "command='a' * 9", "timeout=1e999"])
def test_python_is_never_evaluated(argument):
    assert recover(f"<|python_start|>[run({argument})]").calls == []


@pytest.mark.parametrize(
    ("text", "call_id"),
    [
        (
            '<|tool_call_begin|>functions.run:7<|tool_call_argument_begin|>{"command": "ls"}',
            "functions.run:7",
        ),
        ('[TOOL_CALLS]run[CALL_ID]a1B2c3D4e[ARGS]{"command": "ls"}', "a1B2c3D4e"),
        ('[TOOL_CALLS][{"name": "get_time", "arguments": {}, "id": "a1B2c3D4e"}]', "a1B2c3D4e"),
        ('<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "get_time", "parameters": {}}]', ""),
    ],
)
def test_ids_worth_keeping(text, call_id):
    assert [call.id for call in recover(text).found] == [call_id]


MESSAGE = "<|start|>assistant to=get_time<|message|>{}"
ANALYSIS = "<|channel|>analysis<|message|>Hmm.<|end|><|start|>assistant"


@pytest.mark.parametrize(
    ("text", "shown", "moved", "calls"),
    [
        (f"{ANALYSIS}<|channel|>final<|message|>Use `<|end|>`.<|return|>", "Use `<|end|>`.", "Hmm.", []),
        (f'{ANALYSIS}<|channel|>commentary to=functions.run<|message|>{{"command":"ls"}}', "", "Hmm.", [LS]),
        (f"<|channel|>analysis<|message|><tool_call>{JSON}?", "", f"<tool_call>{JSON}?", []),
        ("<|channel|>final<|message|>```\nx\n```<|return|>", "```\nx\n```", "", []),
        (" to=self<|message|>Hmm.<|eom|><|start|>assistant to=user<|message|>Hi.<|eot|>", "Hi.", "Hmm.", []),
        ("<|content_thinking|>Hmm.<|end_message|><|message_model|><|content_text|>Hi.", "Hi.", "Hmm.", []),
        ("<|open|>response<|sep|>Hi.<|close|>response<|sep|><|close|>message<|sep|>", "Hi.", "", []),
        ("<|channel|>final<|message|>> Quoted.<|return|>", "> Quoted.", "", []),
        ("<|channel>thought\nA ` and ```\n<channel|>Hi `x`.", "Hi `x`.", "A ` and ```\n", []),
        ("<|channel>thought\n<channel|><|tool_call>call:get_time{}<tool_call|>", "", "", [TIME]),
        ("<|channel>thought\nSo: <|tool_call>call:get_time{}", "", "So: <|tool_call>call:get_time{}", [TIME]),
        ("<channel|>Hi.", "Hi.", "", []),
        ("analysisHmm.assistantfinalHi.", "Hi.", "Hmm.", []),
        ('analysisHmm.assistantcommentary to=functions.run json{"command":"ls"}', "", "Hmm.", [LS]),
        ("analysisResult = 1", "analysisResult = 1", "", []),
        (
            "It writes <|channel|>final<|message|> first.",
            "It writes <|channel|>final<|message|> first.",
            "",
            [],
        ),
    ],
)
def test_framing(text, shown, moved, calls):
    result = recover(text)
    assert (result.text, result.moved, result.calls) == (shown, moved, calls)


def test_a_header_inside_an_answer_is_text():
    result = recover(f"<|channel|>final<|message|>It writes {MESSAGE}", second_pass=False)
    assert (result.text, result.calls) == (f"It writes {MESSAGE}", [])


def test_a_message_to_a_tool_is_a_draft_if_the_model_goes_on():
    draft = "<|channel|>commentary to=functions.walk<|message|>{}<|call|>"
    result = recover(f"{draft}<|start|>assistant{ANALYSIS}{MESSAGE.removeprefix('<|start|>assistant')}")
    assert (result.text, result.moved, result.calls) == (draft, "Hmm.", [TIME])


def test_framing_can_be_turned_off():
    text = f"{ANALYSIS}<|channel|>final<|message|>Hi."
    assert recover(text, disabled=["markup-framing"]).text == text


def test_a_message_for_a_built_in_tool_stays_text():
    text = f"<|channel|>analysis to=python code<|message|>print('<tool_call>{JSON}')"
    result = recover(text)
    assert (result.text, result.calls, result.refused) == (text, [], ["markup-undeclared"])


def test_text_before_calls_is_kept_and_white_space_between_and_after_them_is_not():
    call = f"<tool_call>{JSON}</tool_call>"
    assert recover(f" A\n{call}\n\n{call} ").text == " A\n"
    assert recover(f"\n\n{call}\n").text == ""


def test_a_glued_name_and_key_are_split_only_one_way():
    context = RequestContext([tool("get", file_path="string"), tool("getfile_", path="string")])
    result = recover(f"<tool_call>getfile_path</arg_key>{VALUE}</tool_call>", context=context)
    assert (result.calls, result.refused) == ([], ["markup-ambiguous"])


@pytest.mark.parametrize(
    "text",
    [
        "<tool_call>get_time</tool_call>" * (limits.CALLS + 1),
        "<|python_start|>[" + "get_time()," * (limits.CALLS + 1),
        "<|python_start|>[run(command=" + "[" * 5000,
        "<|tool_call>call:run{" + "a:{" * 5000,
        ']<]minimax[>[<invoke name="run">' + "]<]minimax[>[<a>" * 5000,
        '<tool_call>{"name": "run", "arguments": {"a": ' + "[" * 5000 + "]" * 5000 + "}}",
    ],
    ids=lambda text: text[:32],
)
def test_limits(text):
    with pytest.raises(limits.LimitError):
        recover(text)

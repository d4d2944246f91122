import json

import pytest

from toolmend.core.calls.arguments import ArgumentReader, ArgumentState
from toolmend.samples.sample import SCHEMAS
from toolmend.schema import Schema


def read(*fragments, certain=False):
    return ArgumentReader(Schema.of(SCHEMAS["bash"]), lambda rule: True, certain=certain).read(fragments)


@pytest.mark.parametrize(
    ("fragments", "command"),
    [
        (['{"command":"', "1", "1", "1", '"}'], "111"),
        (["{'command': 'it\\'s \"x\", }',}"], 'it\'s "x", }'),
        (['{command: "None, True,]"}'], "None, True,]"),
        (['```json\n{"command":"ls"}\n```'], "ls"),
        (['""', '{"command":"ls"}'], "ls"),
        (['{"command":"ls"}', "<|tool_call_end|>"], "ls"),
        (['{"command":"ls"}', json.dumps('{"command": "ls"}')], "ls"),
        (['{"comm', 'and":"l', '{"command":"ls"}'], "ls"),
        (['{"command":"a\n', '{"command":"a\nb"}'], "a\nb"),
        ([r'{"command":"C:\dir\new"}'], r"C:\dir\new"),
        ([r"{'command':'C:\dir\new'}"], r"C:\dir\new"),
    ],
)
def test_lossless_readings(fragments, command):
    reading = read(*fragments)
    assert (reading.state, [json.loads(text) for text in reading.texts]) == (
        ArgumentState.WHOLE,
        [{"command": command}],
    )


@pytest.mark.parametrize(
    "text", ['{"command":"ls"', '{"command":"}', "{'command':'ls", '{}{"command":"l', '"{\\"command\\":']
)
def test_nothing_is_completed(text):
    assert read(text).state is ArgumentState.CUT


@pytest.mark.parametrize(
    "text",
    [
        '{"command":"say "hi" now"}',
        r'{"command":"dir\lib\new"}',
        '{"command":"ls","timeout":NaN}',
        '"command":"ls"}',
        '{"command":"ls"} and more',
        '{"command":"x = "}""}',
        '{"command":"ls"}{"timeout":3}',
        '{"command":"l"}{"command":"ls"}',
        '{"command":"ls"}{"command":"ls","timeout":3}',
    ],
)
def test_what_has_two_readings_is_left_alone(text):
    reading = read(text, certain=True)
    assert (reading.state, reading.texts) == (ArgumentState.UNREADABLE, [text])


def test_an_unknown_escape_has_its_own_switch():
    reader = ArgumentReader(Schema(), lambda rule: str(rule) != "escape-invalid", certain=False)
    assert reader.read([r'{"pattern":"\d"}']).state is ArgumentState.UNREADABLE


def test_two_objects_are_split_only_when_the_tool_is_certain():
    text = '{"command":"ls"}{"command":"pwd"}'
    assert (len(read(text, certain=True).texts), read(text).state) == (2, ArgumentState.UNREADABLE)


def test_retyping_keeps_the_spelling_of_everything_else():
    assert read('{ "command" : "\\u00e9" , "timeout" : "30" , "x": 1.10 }').texts == [
        '{ "command" : "\\u00e9" , "timeout" : 30 , "x": 1.10 }'
    ]

import json
from dataclasses import replace

import pytest

from toolmend.context import RequestContext, Tool
from toolmend.nearmiss import unwrap_call
from toolmend.samples.sample import SCHEMAS

CONTEXT = RequestContext([*(Tool(*item) for item in SCHEMAS.items()), Tool("relay", {"properties": {"args": {}}})])
LS = {"command": "ls"}
CALL = {"name": "bash", "arguments": LS}
USE = {"recipient_name": "functions.bash", "parameters": LS}


def unwrap(name, arguments, context=CONTEXT):
    return [(call.tool.name, call.arguments) for call in unwrap_call(name, json.dumps(arguments), context)]


@pytest.mark.parametrize(
    ("name", "arguments", "count"),
    [
        ("multi_tool_use.parallel", {"tool_uses": [USE, USE]}, 2),
        ("tool_call", CALL, 1),
        ("function", {"type": "function", "function": {"name": "Bash", "arguments": json.dumps(LS)}}, 1),
        (json.dumps(CALL), {}, 1),
        (json.dumps(CALL | LS), LS, 1),
        ("bash", CALL, 1),
        ("bash", {"parameters": LS}, 1),
    ],
)
def test_one_reading(name, arguments, count):
    assert unwrap(name, arguments) == [("bash", LS)] * count
    assert unwrap(name, arguments, replace(CONTEXT, permitted=frozenset({"git_status"}))) == []


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("multi_tool_use.parallel", {"tool_uses": [USE, USE | {"recipient_name": "deploy"}]}),
        ("multi_tool_use.parallel", {"tool_uses": []}),
        ("run_on_server", CALL),
        ("tool_call", CALL | {"host": "far"}),
        (json.dumps(CALL), {"command": "pwd"}),
        ("write_file", CALL),
        ("bash", LS | {"arguments": LS}),
        ("bash", {"arguments": {"cmd": "ls"}}),
        ("relay", {"args": {"args": 1}}),
        ("git_status", {"input": {}}),
    ],
)
def test_anything_else_is_left_to_the_client(name, arguments):
    assert unwrap(name, arguments) == []

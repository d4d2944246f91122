"""Markup in the name of a native call, and in a server's error. The errors are synthetic."""

import pytest

from testkit.families import FAMILIES
from tests.markup.replies import CONTEXT
from toolmend.markup import call_in_name, calls_in_error

LS = {"command": "ls"}
VALUE = "<arg_value>ls</arg_value>"
JSON = '{"name": "run", "arguments": {"command": "ls"}}'
XML = FAMILIES["qwen3-coder"]([("run", LS)])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        (f"run<arg_key>command</arg_key>{VALUE}", LS),
        (f"<tool_call>run\n<arg_key>command</arg_key>\n{VALUE}\n</tool_call>", LS),
        (f"runcommand</arg_key>{VALUE}", LS),
        ("run>\n<parameter=command>\nls\n</parameter>", LS),
        ('run({"command": "ls"})', LS),
        ('run{"command": "ls"}', LS),
        ("run(command='ls')", LS),
        ("run<arg_key>command</arg_key><arg_value>rm -r w", None),
        ("run<arg_key>command</arg_key><arg_value>rm -r $(pwd)", None),
        (f"other<arg_key>command</arg_key>{VALUE}", None),
        (f"not {XML}", None),
        ("run</tool_call>", None),
        ("run", None),
    ],
)
def test_markup_in_the_name_of_a_native_call(name, arguments):
    call = call_in_name(name, CONTEXT)
    assert (call and call.arguments) == arguments


QUOTATIONS = [
    '<function=run={"command": "ls"}</function>',
    JSON,
    f"Let me look.\n{XML}",
    f"error parsing tool call: raw='{JSON}', err=invalid character",
    f"Failed to parse input at pos 20: {XML}",
    "Malformed function call: print(default_api.run(command='ls'))",
    "Malformed function call: call:default_api:run{command:ls}",
]


@pytest.mark.parametrize("quotation", QUOTATIONS)
def test_a_whole_call_in_an_error_is_recovered(quotation):
    [call] = calls_in_error(["Failed to call a function.", quotation], CONTEXT)
    assert (call.tool.name, call.arguments, str(call.rule)) == ("run", LS, "call-in-error")


@pytest.mark.parametrize(
    "quotation",
    [
        """error parsing tool call: raw='{"command": "ls"}', err=invalid character""",
        f"error parsing tool call: raw='{JSON[:-1]}', err=unexpected end",
        f"Failed to parse input at pos 0: {XML.partition('</function>')[0]}",
        f"Failed to parse input at pos 0: {XML}\n{XML[:45]}",
        "Malformed function call: print(default_api.run(command='l",
        XML.replace("command", "explanation"),
        f"{XML} is not valid here.",
    ],
)
def test_a_cut_nameless_or_unfit_one_is_not(quotation):
    assert calls_in_error([quotation], CONTEXT) == []

import re

import pytest

from testkit.conversations import ALL, Call, Result, fixed, request, rules_of, tool, user

LONG = "mcp__" + "allotment_" * 8


def offering(protocol, first, second):
    choice = (
        {"type": "function", "function": {"name": first}} if protocol == "chat" else {"type": "tool", "name": first}
    )
    tools = [tool(protocol, first), tool(protocol, second), tool(protocol)]
    return request(protocol, user(), Call(name=first), Result(), tools=tools, tool_choice=choice)


@pytest.mark.parametrize("protocol", ALL)
@pytest.mark.parametrize(
    ("name", "error"),
    [
        (LONG, "Invalid 'tools[3].function.name': string too long. Expected a string with maximum length 64"),
        (LONG, "The length of the tool name cannot exceed 64."),
        (LONG, "tools.0.custom.name: String should have at most 64 characters"),
        ("3d", "Invalid function name. Must start with a letter or an underscore."),
        ("notes.find", "Invalid 'tools[0].name': string does not match pattern."),
        (LONG, "tools[0].function.name ist zu lang"),
    ],
)
def test_a_tool_is_renamed_wherever_it_is_named(protocol, name, error):
    sent = fixed(protocol, offering(protocol, name, name + "2"), error)
    aliases = sent.request.context.aliases
    assert [tool.name for tool in aliases.values()] == [name, name + "2"]
    assert all(re.fullmatch(r"[a-zA-Z][a-zA-Z0-9_-]{0,63}", alias) for alias in aliases)
    assert (sent.body, rules_of(sent)) == (offering(protocol, *aliases), ["tool-name-refused"])


@pytest.mark.parametrize("protocol", ALL)
@pytest.mark.parametrize("name", ["", "bash</arg_value>", "b.sh"])
def test_a_past_call_gets_a_name_that_is_no_tools(protocol, name):
    error = "Value at 'messages.2.member.content.1.member.toolUse.name' must satisfy regular expression [a-zA-Z0-9_-]+"
    sent = fixed(protocol, request(protocol, user(), Call(name=name), Result(), tools=[tool(protocol, "b_sh")]), error)
    past, offered = re.findall(r'"name":"(.*?)"', sent.data.decode())
    assert re.fullmatch(r"[a-zA-Z0-9_-]+", past) and past != offered == "b_sh"
    assert rules_of(sent) == ["past-name-refused"] and not sent.request.context.aliases

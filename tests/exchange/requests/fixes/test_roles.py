import pytest

from testkit.conversations import ALL, Call, Result, fixed, request, rules_of, said, user
from toolmend.exchange.requests.fixes.roles import ASSISTANT_FILLER, USER_FILLER
from toolmend.exchange.requests.layouts import LAYOUTS

SYSTEM_FIRST = (
    "Unable to generate parser for this template. Automatic parser generation failed: \n------------\n"
    "While executing CallExpression at line 5, column 77 in source:\n"
    "Error: Jinja Exception: System message must be at the beginning."
)


@pytest.mark.parametrize(
    "error",
    [
        SYSTEM_FIRST,
        "Unexpected role 'system' after role 'tool'",
        "Only the first message may have the role system",
        "chat content has invalid message role: system (2013)",
        "messages[3].role 角色信息不正确",
    ],
)
def test_leading_system_messages_merge_and_later_ones_stay_where_they_are(error):
    body = request("chat", said("system", "A."), said("developer", "B."), user(), said("system", "C."))
    sent = fixed("chat", body, error)
    assert sent.body == request("chat", said("system", "A.\n\nB."), user(), user("C."))
    assert rules_of(sent) == ["system-misplaced"]


def test_in_messages_the_leading_ones_join_the_system_field_and_keep_their_marks():
    block = {"type": "text", "text": "A.", "cache_control": {"type": "ephemeral"}}
    body = request("messages", said("system", "B."), user(), said("system", "C."), system=[block])
    expected = request("messages", user(), user("C."), system=[block, {"type": "text", "text": "B."}])
    assert fixed("messages", body, "messages.0.role: Input should be 'user' or 'assistant'").body == expected


def test_in_responses_they_go_where_a_later_request_will_still_have_them():
    def placed(**fields):
        return fixed("responses", request("responses", said("developer", "B."), user(), **fields), SYSTEM_FIRST).body

    assert placed(instructions="A.", store=False) == request("responses", instructions="A.\n\nB.", store=False)
    assert placed(instructions="A.") == request("responses", said("system", "A.\n\nB."), user())
    assert placed(previous_response_id="r") == request("responses", user("B."), user(), previous_response_id="r")


@pytest.mark.parametrize(
    "error",
    [
        "messages[0].role: unknown variant `developer`, expected one of `system`, `user`, `assistant`, `tool`",
        "unknown role: developer",
        "Unexpected message role.",
        "developer is not one of ['system', 'assistant', 'user', 'tool', 'function']",
        "Input tag 'developer' found using 'role' does not match any of the expected tags",
        "'role' must be one of 'system', 'assistant', 'tool', 'function' or 'user'",
    ],
)
def test_developer_becomes_system(error):
    sent = fixed("chat", request("chat", said("developer", "A."), user()), error)
    assert (sent.body, rules_of(sent)) == (request("chat", said("system", "A."), user()), ["developer-role"])


def test_a_server_that_takes_no_system_message():
    for protocol, error, role in (
        ("responses", "System messages are not allowed", "developer"),
        ("chat", "System role not supported", "user"),
    ):
        sent = fixed(protocol, request(protocol, said("system", "A."), user()), error)
        assert sent.body == request(protocol, said(role, "A."), user())


@pytest.mark.parametrize("protocol", ALL)
def test_roles_are_made_to_alternate(protocol):
    new = LAYOUTS[protocol].new_message
    body = request(protocol, Call(), Result(), user("A."), user("B."))
    sent = fixed(protocol, body, "Conversation roles must alternate user/assistant/user/assistant/...")
    steps = new("user", USER_FILLER), Call(), Result(), new("assistant", ASSISTANT_FILLER), user("A.\n\nB.")
    assert (sent.body, rules_of(sent)) == (request(protocol, *steps), ["role-order"])


def test_a_filler_parts_a_result_from_the_users_turn():
    sent = fixed("chat", request("chat", user(), Call(), Result(), user()), "Unexpected role 'user' after role 'tool'")
    assert sent.body == request("chat", user(), Call(), Result(), said("assistant", ASSISTANT_FILLER), user())


def test_merged_turns_keep_their_calls_and_reasoning():
    body = request("chat", user(), said("assistant", "One.") | {"reasoning_content": "A."}, Call(), Result())
    body["messages"][2]["reasoning_content"] = "B."
    sent = fixed("chat", body, "Cannot have 2 or more assistant messages at the end of the list.")
    assert sent.body["messages"][1:3] == [
        body["messages"][2] | {"content": "One.", "reasoning_content": "A.\n\nB."},
        body["messages"][3],
    ]

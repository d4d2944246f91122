"""What holds for any set of fixes, on seeded, synthetic conversations that are full of faults."""

import copy
import json
import random
import re

import pytest

from testkit.conversations import ALL, Call, Result, prepare, refuse, request, said, tool, user
from toolmend.exchange.requests import RequestFixer

SEEDS = range(30)
ERRORS = [
    "System message must be at the beginning.",
    "unknown role: developer",
    "invalid tool call arguments",
    "text content blocks must be non-empty",
    "Not the same number of function calls and responses",
    "Tool call id must be a-z, A-Z, 0-9, with a length of 9.",
    "`tool_use` ids must be unique",
    "Invalid function name. Must start with a letter",
    "Conversation roles must alternate",
    "invalid type: sequence, expected a string",
    "The `reasoning_content` in the thinking mode must be passed back to the API.",
    "Function call is missing a thought_signature",
    "cache_control: Extra inputs are not permitted",
    "'type' of tool must be 'function'",
    'Unknown name "const". Unknown name "$ref". Proto field is not repeating',
    "input_schema does not support oneOf, allOf, or anyOf at the top level",
    "array schema missing items",
    "failed to parse grammar",
    "Invalid tool_choice type",
    "Bad schema",
    "Unrecognized schema: true. 'required' must be an array; items must be an object; type is not defined",
]
AUTHORITY = {"tool": 0, "assistant": 1, "user": 2, "developer": 3, "system": 3}
SCHEMAS = [
    {
        "oneOf": [{"properties": {"a": {"const": 1}}}, {"$ref": "#/$defs/b"}],
        "$defs": {"b": {"properties": {"b": True}}},
    },
    {"type": "object", "properties": {"a": {"type": ["array", "null"]}, "b": {"pattern": "\\d", "required": True}}},
]
JUNK = [None, True, 7, "", "text", [], [None], [[]], {}, [{}], {"type": []}, [{"type": {}}]]


def conversation(chance, rounds):
    """Each round is a run of anything, then a sound reply and a prompt. A text names its author: `user-12`."""

    def content(author):
        words = f"{author}-{chance.randrange(10**9)}"
        part = {"type": "text", "text": words}
        return chance.choice([words, words, [part], [part | {"cache_control": {}}, part | {"text": " "}], ""])

    def call(number):
        name, arguments = chance.choice(["bash", "a.b", ""]), chance.choice(["{}", "", '{"a": "cut'])
        return Call(chance.choice([f"call:{number}", f"call{number}"]), name, arguments)

    steps, ends = [said("system", content("system"))] * chance.randrange(3) + [user("user-0")], []
    for number in range(rounds):
        steps.append(said("assistant", f"assistant-{number}"))
        for _ in range(chance.randrange(6)):
            role = chance.choice(list(AUTHORITY))
            calls = [call(number) for _ in range(chance.randint(1, 2))]
            results = [Result(each.id, content("tool")) for each in calls]
            steps += chance.choice(
                [[said(role, content(role))]] * (role != "tool") + [[calls], results, [calls, *results]]
            )
        steps += [said("assistant", f"assistant-{number}0"), user(f"user-{number}1")]
        ends.append(len(steps))
    return steps, ends


def body_of(protocol, steps):
    tools = [tool(protocol, name, schema) for name, schema in zip(("bash", "a.b"), SCHEMAS, strict=True)]
    if protocol == "responses":
        tools += [{"type": "namespace", "name": "n", "tools": [*tools, {"type": "custom", "name": "c"}]}]
    return copy.deepcopy(request(protocol, *copy.deepcopy(steps), tools=tools))


def taught(chance, protocol, body):
    fixer = RequestFixer()
    sent = prepare(fixer, protocol, body)
    for error in chance.choices(ERRORS, k=chance.randint(1, 24)):
        sent = refuse(fixer, sent, error) or sent
    fixer.accepted(sent)
    return fixer, sent


def authors(value, role="system"):
    """Each marked text, with the role of whoever says it."""
    if isinstance(value, dict):
        is_result = value.get("type") in ("tool_result", "function_call_output")
        role = "tool" if is_result else value.get("role", role)
        value = list(value.values())
    if isinstance(value, list):
        return [pair for member in value for pair in authors(member, role)]
    return [(text, role) for text in re.findall(r"\b(?:tool|assistant|user|developer|system)-\d+", str(value))]


@pytest.fixture(params=ALL)
def protocol(request):
    return request.param


def test_a_fix_applied_twice_changes_nothing_more(protocol):
    for seed in SEEDS:
        chance = random.Random(seed)
        fixer, sent = taught(chance, protocol, body_of(protocol, conversation(chance, 3)[0]))
        assert prepare(fixer, protocol, sent.body).body == sent.body, seed


def test_the_fixed_history_of_one_turn_is_a_prefix_of_the_next(protocol):
    key = "input" if protocol == "responses" else "messages"
    for seed in SEEDS:
        steps, ends = conversation(chance := random.Random(seed), 4)
        fixer, last = taught(chance, protocol, body_of(protocol, steps))
        for end in ends:
            earlier = prepare(fixer, protocol, body_of(protocol, steps[:end])).body
            assert json.dumps(last.body[key]).startswith(json.dumps(earlier[key])[:-1]), seed
            assert earlier | {key: None} == last.body | {key: None}, seed


def test_no_text_is_lost_or_gains_authority(protocol):
    changed = 0
    for seed in SEEDS:
        chance = random.Random(seed)
        body = body_of(protocol, conversation(chance, 3)[0])
        _, sent = taught(chance, protocol, body)
        before, after = authors(body), authors(sent.body)
        assert sorted(text for text, _ in before) == sorted(text for text, _ in after), seed
        for text, role in after:
            author = text.partition("-")[0]
            assert role == author or (AUTHORITY[author] == 3 and AUTHORITY[role] >= 2), seed
        assert sent.original.request.body == body and bool(sent.findings) == (sent.body != body), seed
        assert not authors([finding.detail for finding in sent.findings]), seed
        changed += sent.is_changed
    assert changed > len(SEEDS) / 2


def test_no_request_however_malformed_makes_a_fix_raise(protocol):
    def spoiled(value, chance):
        if chance.random() < 0.04:
            return copy.deepcopy(chance.choice(JUNK))
        if isinstance(value, dict):
            return {key: spoiled(member, chance) for key, member in value.items() if chance.random() > 0.02}
        return [spoiled(member, chance) for member in value] if isinstance(value, list) else value

    for seed in SEEDS:
        chance = random.Random(seed)
        body = {key: spoiled(value, chance) for key, value in body_of(protocol, conversation(chance, 2)[0]).items()}
        _, sent = taught(chance, protocol, body)
        assert sent.original.request.body == body and json.loads(sent.data) == sent.body, seed

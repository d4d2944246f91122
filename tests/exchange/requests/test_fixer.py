import tracemalloc

import pytest

from testkit.capped import run_capped
from testkit.conversations import ALL, SCOPE, Call, Result, fixed, prepare, refuse, request, rules_of, said, tool, user
from toolmend import limits
from toolmend.core.finished import FinishedCall, FinishedTurn
from toolmend.exchange.requests import RequestFixer
from toolmend.exchange.requests.cache import BoundedCache

NO_DEVELOPER = "unknown role: developer"
PASS_BACK = "The `reasoning_content` in the thinking mode must be passed back to the API."
DEVELOPER = request("chat", said("developer", "Be brief."), user())
NAMESPACE = {"type": "namespace", "name": "notes", "tools": [tool("responses", "find")]}
OTHER_SCOPES = [SCOPE._replace(url="http://other"), SCOPE._replace(credential=b"other"), SCOPE._replace(model="other")]


def finish(fixer, reasoning, *steps, protocol="chat", calls=None, extras=None, **fields):
    calls = [FinishedCall(*call, extras or {}) for call in calls or [Call()]]
    sent = prepare(fixer, protocol, request(protocol, *steps, **fields))
    return fixer.finished(sent, [FinishedTurn(calls, reasoning)])


def restored(fixer, *steps, scope=SCOPE):
    body = prepare(fixer, "chat", request("chat", *steps, Result()), scope, always=True).body
    return body["messages"][-2].get("reasoning_content")


def test_a_request_that_needs_nothing_is_the_clients_own_bytes():
    fixed("chat", DEVELOPER, NO_DEVELOPER, fixer=(fixer := RequestFixer()))
    sent = prepare(fixer, "chat", request("chat"))
    assert sent.data is sent.original.data and sent.request is sent.original.request and not sent.findings


def test_a_fix_is_learnt_once_it_has_earned_a_success_and_only_for_its_scope():
    fixer = RequestFixer()
    second = refuse(fixer, prepare(fixer, "chat", DEVELOPER), NO_DEVELOPER)
    assert not prepare(fixer, "chat", DEVELOPER).is_changed
    fixer.accepted(second)
    assert prepare(fixer, "chat", DEVELOPER).data == second.data
    assert not any(prepare(fixer, "chat", DEVELOPER, scope).is_changed for scope in OTHER_SCOPES)


def test_fixes_stack_and_give_the_same_bytes_in_any_order():
    body = request("chat", said("developer", "A."), user(), Call(arguments=""), store=False)
    errors = [NO_DEVELOPER, "invalid tool call arguments", "No tool output found", "Unknown parameter: 'store'"]
    sent = fixed("chat", body, *errors)
    assert rules_of(sent) == ["past-arguments-invalid", "developer-role", "past-call-unanswered", "field-refused"]
    assert sent.data == fixed("chat", body, *reversed(errors)).data


def test_a_fix_that_did_not_help_is_not_followed_by_guesses():
    error = "An assistant message with 'tool_calls' must be followed by tool messages with that role"
    assert fixed("chat", request("chat", user(), Call(), user()), error, error) is None


def test_findings_name_the_clients_own_positions():
    body = request("chat", user(), *[said("assistant", "")] * 8, Call(), user(), Call("b"))
    empty, unanswered = fixed("chat", body, "content must not be empty", "No tool output found").findings
    assert empty.detail == ", ".join(f"messages[{at}]" for at in range(1, 7)) + " and 2 more"
    assert unanswered.detail == "messages[9].tool_calls[0], messages[11].tool_calls[0]"


def test_a_disabled_rule_is_not_applied_but_is_named():
    fixer, off = RequestFixer(), frozenset({"developer-role"})
    sent = prepare(fixer, "chat", DEVELOPER, disabled=off)
    assert refuse(fixer, sent, NO_DEVELOPER) is None
    (finding,) = fixer.disabled_cures(sent, 400, NO_DEVELOPER.encode())
    assert (str(finding.rule), finding.detail) == ("rule-disabled", "developer-role")
    fixed("chat", DEVELOPER, NO_DEVELOPER, fixer=fixer)
    assert not prepare(fixer, "chat", DEVELOPER, always=True, disabled=off).is_changed


def test_always_applies_only_what_loses_nothing():
    schema = {"type": "object", "properties": {"x": {"oneOf": [{"const": 1}]}}}
    tools = [NAMESPACE, {"type": "custom", "name": "patch"}, tool("responses", schema=schema), {"type": "web_search"}]
    body = request("responses", said("developer", "A."), user(), Call(), tools=tools, store=False)
    sent = prepare(RequestFixer(), "responses", body, always=True)
    assert rules_of(sent) == ["tool-custom", "tool-namespace", "schema-refused", "developer-role"]
    assert sent.body["tools"][2]["parameters"]["properties"]["x"] == {"anyOf": [{"enum": [1]}]}


def test_a_part_that_may_be_dropped_in_silence_is_hinted_at_once():
    def hints(tools, **settings):
        return fixer.accepted(prepare(fixer, "responses", request("responses", tools=tools), **settings))

    fixer, referring = RequestFixer(), tool("responses", schema={"properties": {"x": {"$ref": "#/$defs/x"}}})
    assert hints([tool("responses")]) == hints([NAMESPACE] * 5, always=True) == []
    (hint,) = hints([NAMESPACE])
    assert "namespace" in hint and "toolmend_requests=always" in hint
    (hint,) = hints([NAMESPACE, referring])
    assert "$ref" in hint and hints([NAMESPACE, referring, referring]) == []


def test_a_second_call_is_reported_where_the_field_that_forbids_it_was_removed():
    fixer, options = RequestFixer(), {"parallel_tool_calls": False}
    assert not finish(fixer, {}, calls=[Call(), Call("b")], **options)
    fixed("chat", request("chat", **options), "Unsupported parameter: 'parallel_tool_calls'", fixer=fixer)
    assert not finish(fixer, {}, **options)
    assert "several calls" in finish(fixer, {}, calls=[Call(), Call("b")], **options)[0].detail


def test_real_reasoning_goes_back_only_once_it_is_asked_for():
    fixer, body = RequestFixer(), request("chat", user(), Call(), Result(), Call("b"), Result("b"))
    signed = {"extra_content": {"google": {"thought_signature": "sig"}}}
    finish(fixer, {"reasoning_content": "Hm.", "reasoning": "Hm."}, extras=signed | {"other": 1})
    assert not prepare(fixer, "chat", body).is_changed
    _, known, _, unknown, _ = fixed("chat", body, PASS_BACK, fixer=fixer).body["messages"]
    assert known == body["messages"][1] | {"reasoning_content": "Hm.", "tool_calls": [known["tool_calls"][0] | signed]}
    assert (unknown["reasoning_content"], "other" in known["tool_calls"][0]) == (" ", False)


@pytest.mark.parametrize("protocol", ALL)
def test_reasoning_goes_back_in_each_protocols_form_before_ids_change(protocol):
    block = {"type": "thinking" if protocol == "messages" else "reasoning", "mark": "Hm."}
    reasoning = {"chat": {"reasoning_content": "Hm."}, "ollama": {"thinking": "Hm."}}.get(protocol, {"blocks": [block]})
    finish(fixer := RequestFixer(), reasoning, protocol=protocol)
    errors = "Tool call id must have a length of 9", PASS_BACK
    data = fixed(protocol, request(protocol, user(), Call(), Result()), *errors, fixer=fixer).data
    assert data.count(b"Hm.") == 1 and b"call_a" not in data and b'" "' not in data


def test_only_the_same_call_in_the_same_conversation_and_scope_gets_it():
    finish(fixer := RequestFixer(), {"reasoning_content": "Hm."}, user("A."), said("assistant", "So?"), user("B."))
    assert restored(fixer, user("A."), Call(arguments='{ "command": "ls" }')) == "Hm."
    assert restored(fixer, user("A summary."), user("B."), Call()) == "Hm."
    assert restored(fixer, user("Another task."), Call()) is None
    for other in (Call("b"), Call(name="sh"), Call(arguments='{"command":"pwd"}')):
        assert restored(fixer, user("A."), other) is None
    assert [restored(fixer, user("A."), Call(), scope=scope) for scope in OTHER_SCOPES] == [None] * 3


def test_turns_whose_calls_are_alike_each_get_their_own():
    fixer, steps = RequestFixer(), [user()]
    for thought in "ABC":
        finish(fixer, {"reasoning_content": thought}, *steps)
        steps += [Call(), Result()]
    messages = prepare(fixer, "chat", request("chat", *steps), always=True).body["messages"]
    assert [message["reasoning_content"] for message in messages[1::2]] == ["A", "B", "C"]


def test_what_goes_unused_for_too_long_is_forgotten():
    now = [0]
    fixed("chat", DEVELOPER, NO_DEVELOPER, fixer=(fixer := RequestFixer(lambda: now[0])))
    finish(fixer, {"reasoning_content": "Hm."})
    for step, is_kept in ((-1, True), (-1, True), (1, False)):
        now[0] += limits.MEMORY_SECONDS + step
        assert prepare(fixer, "chat", DEVELOPER).is_changed == bool(restored(fixer, user(), Call())) == is_kept


def fill_the_memory():
    fixer, count = RequestFixer(), 3 * limits.MEMORY_BYTES // 100_000
    tracemalloc.start()
    for number in range(count):  # One wide character makes each of a string's characters take four bytes.
        finish(fixer, {"reasoning_content": f"{number:25000}🌱"}, calls=[Call(str(number))])
    assert 0.9 < tracemalloc.get_traced_memory()[0] / limits.MEMORY_BYTES < 1.05
    assert restored(fixer, user(), Call(str(count - 1))) and not restored(fixer, user(), Call("0"))


def test_remembered_reasoning_stays_within_its_limit():
    run_capped(fill_the_memory)


def test_a_full_cache_forgets_what_was_needed_longest_ago():
    cache = BoundedCache(35_000, lambda: 0)
    for key in "abc":
        cache.put(key, key, 10_000)
    cache.get("a")
    cache.put("d", "d", 10_000)
    cache.put("e", "e", 40_000)
    assert [cache.get(key) for key in "abcde"] == ["a", None, "c", "d", None] and cache.size <= 35_000

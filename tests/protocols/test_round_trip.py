from testkit.reading import normalize
from toolmend import limits
from toolmend.protocols import PROTOCOLS
from toolmend.protocols.chat import round_trip
from toolmend.protocols.chat.round_trip import Memory, Scope
from toolmend.samples.events import calls, chunk, header
from toolmend.samples.field_reports import CALL_IN_REASONING
from toolmend.samples.sample import DONE, request_for

SCOPE = Scope("upstream", b"key")
LS = '{"command":"ls","timeout":1}'


def remember(memory, delta, call_id="call_1"):
    events = [chunk({"role": "assistant"} | delta), calls(header(LS, id=call_id)), chunk(finish="tool_calls"), DONE]
    memory.remember(SCOPE, normalize(events).normalizer.codec)


def restored(memory, call, **fields):
    message = {"role": "assistant", "tool_calls": [call], **fields}
    request = PROTOCOLS["chat"].read_request(request_for("chat") | {"messages": [message]})
    memory.restore(SCOPE, request, allowed=True)
    return {key: value for key, value in message.items() if key not in ("role", "tool_calls")}


def test_only_the_same_call_gets_its_reasoning_back():
    remember(memory := Memory(), {"reasoning_content": "Hm.", "reasoning": "Not needed back."})
    assert restored(memory, header('{"timeout": 1.0, "command": "ls"}')) == {"reasoning_content": "Hm."}
    assert restored(memory, header(LS), reasoning_content=None) == {"reasoning_content": "Hm."}
    assert restored(memory, header(LS), reasoning_content="") == {"reasoning_content": ""}
    for other in (header(LS, id="call_2"), header(LS, "git_status"), header('{"command":"pwd"}')):
        assert restored(memory, other) == {}


def test_reasoning_that_a_call_was_recovered_from_is_not_restored():
    run = normalize(CALL_IN_REASONING.body)
    (memory := Memory()).remember(SCOPE, run.normalizer.codec)
    (call,) = run.result.calls
    assert restored(memory, header(call["text"], id=call["id"])) == {}


def test_an_entry_is_forgotten_once_it_has_gone_unused_for_too_long():
    now = [0]
    remember(memory := Memory(lambda: now[0]), {"reasoning_content": "Hm."})
    for step, kept in ((-1, True), (-1, True), (1, False)):
        now[0] += limits.MEMORY_SECONDS + step
        assert bool(restored(memory, header(LS))) == kept
    assert memory.size == 0


def test_a_complaint_that_asks_for_the_field_is_no_refusal():
    edits = [round_trip.Edit(round_trip.Rule.REASONING_DROPPED, "reasoning_content", 0)]
    assert Memory().learn_refusal(SCOPE, "m", edits, "reasoning_content is missing in message 3") == []

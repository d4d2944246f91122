"""Chat shapes that the generated replies and the recorded cases do not reach."""

import json

import pytest

from testkit.reading import normalize, read
from toolmend import Normalizer
from toolmend.samples.events import calls, chunk, fragment, header
from toolmend.samples.sample import DONE, request_for, to_stream

ROLE, CALLED, STOP = chunk({"role": "assistant"}), chunk(finish="tool_calls"), chunk(finish="stop")
LS = '{"command":"ls"}'
LONG = '{"path":"a","content":"' + "x" * 300
USAGE = {"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3}


def asking(**fields):
    return request_for("chat") | fields


def in_choice(index, event):
    return event | {"choices": [event["choices"][0] | {"index": index}]}


@pytest.mark.parametrize(
    "events",
    [
        [chunk(choices=[], id="", object="", prompt_filter_results=[{}]), ROLE, STOP],
        [
            ROLE,
            chunk({"content": "", "refusal": None, "role": None, "tool_calls": None}),
            chunk({"content": "a"}, "stop", usage=USAGE),
        ],
        [
            ROLE,
            calls(header()),
            calls({"index": 0, "id": None, "function": {"name": None, "arguments": LS}}),
            CALLED,
        ],
        [ROLE, calls(header(LS), header(LS, index=1, id="b")), CALLED],
        [ROLE, calls({"index": 0, "id": "a", "type": "custom", "custom": {"name": "patch", "input": "{"}}), CALLED],
        [ROLE, calls(header(LS)), chunk({"content": "After."}), CALLED],
        [ROLE, chunk(choices=[{"index": 0, "delta": {"content": "a"}, "logprobs": {"x": float("-inf")}}]), STOP],
    ],
)
def test_unusual_but_valid_streams_pass(events):
    body = to_stream([*events, DONE])
    assert normalize(body).out == body


def test_a_legacy_call_stays_when_the_request_was_legacy():
    body = to_stream(
        [ROLE, chunk({"function_call": {"name": "bash", "arguments": LS}}), chunk(finish="function_call"), DONE]
    )
    assert normalize(body, request={"stream": True, "functions": [{"name": "bash"}]}).out == body


@pytest.mark.parametrize("name", ["functions.bash", "bash:0", " bash", "bashbash", "bash<|channel|>commentary"])
def test_a_mangled_name_is_mended(name):
    assert normalize([ROLE, calls(header(LS, name)), CALLED, DONE]).result.runnable == [("bash", {"command": "ls"})]


@pytest.mark.parametrize("name", ["shell", "bas", "functions_bash"])
def test_any_other_name_passes(name):
    assert normalize([ROLE, calls(header(LS, name)), CALLED, DONE]).result.calls[0]["name"] == name


def test_markup_inside_a_name_is_recovered():
    name = "bash<arg_key>command</arg_key><arg_value>ls</arg_value>"
    assert normalize([ROLE, calls(header("{}", name)), CALLED, DONE]).result.runnable == [("bash", {"command": "ls"})]


@pytest.mark.parametrize("finish", ["length", "content_filter", "max_tokens"])
def test_a_limit_withholds_even_a_whole_call_and_a_later_stop_does_not_undo_it(finish):
    result = normalize([ROLE, calls(header(LS)), chunk(finish=finish), STOP, DONE]).result
    assert (result.calls, result.finish, result.error) == ([], finish.replace("max_tokens", "length"), None)


def test_a_live_call_that_hits_the_limit_gets_an_error_that_says_so():
    result = normalize([ROLE, calls(header(LONG, "write_file")), chunk(finish="length"), DONE]).result
    assert "token limit" in result.error and not result.runnable


@pytest.mark.parametrize("start", [header('{"command":"say '), header(LONG, "write_file")], ids=["held", "live"])
def test_unreadable_arguments_are_never_passed_on(start):
    run = normalize([ROLE, calls(start), calls(fragment('"hi" now"}')), CALLED, DONE])
    assert run.result.error and b"now" not in run.out


@pytest.mark.parametrize(
    "start",
    [
        header('{"Path":"a","content":"' + "x" * 300, "write_file"),
        header('{"path":"a","Content":"' + "x" * 300, "write_file"),
        header('{"path":"C:\\new\\users","content":"' + "x" * 300, "write_file"),
        header('{"command":"C:\\new' + "x" * 300),
        header('{"command":"' + "x" * 300, "run"),
    ],
    ids=["earlier key", "open key", "earlier path", "open path", "unknown name"],
)
def test_what_a_repair_may_still_change_does_not_go_live(start):
    assert read("chat", Normalizer(request_for("chat")).feed(to_stream([ROLE, calls(start)]))).calls == []


def test_a_near_miss_in_the_name_of_a_live_call_is_settled_first():
    early = Normalizer(request_for("chat")).feed(to_stream([ROLE, calls(header(LONG, "WriteFile"))]))
    assert [call["name"] for call in read("chat", early).calls] == ["write_file"]


def test_a_string_that_the_schema_forbids_never_goes_live():
    early = to_stream([ROLE, calls(header('{"command":"ls","timeout":"' + "1" * 300))])
    assert read("chat", Normalizer(request_for("chat")).feed(early)).calls == []


@pytest.mark.parametrize(
    "error",
    [
        {"error": "Out of memory"},
        {"error": {"message": "Out of memory", "type": "server_error", "code": 500}},
        {"object": "error", "message": "Out of memory"},
        chunk({"content": ""}, "error", error={"message": "Out of memory"}),
        chunk(choices=[{"index": 0, "delta": {}, "finish_reason": "error", "error": {"message": "Out of memory"}}]),
        b"event: error\ndata: Out of memory\n\n",
    ],
)
def test_every_spelling_of_an_error_becomes_the_error_ending(error):
    run = normalize([ROLE, chunk({"content": "Hi <tool"}), calls(header(LS)), error, STOP, DONE])
    assert (run.result.error, run.result.text, run.result.calls, run.result.finish) == (
        "Out of memory",
        "Hi <tool",
        [],
        "error",
    )
    assert (b'"type":"server_error","code":500' in run.out) == ("server_error" in str(error))
    assert normalize(run.out).out == run.out


def test_usage_that_was_asked_for_survives_a_premature_marker_and_a_late_blank_chunk():
    request = asking(stream_options={"include_usage": True})
    for ending in (
        [STOP, DONE, chunk(choices=[], usage=USAGE), DONE],
        [STOP, chunk({"content": ""}, usage=USAGE), DONE],
    ):
        result = normalize([ROLE, *ending], request=request).result
        assert (result.usage, result.finish) == (USAGE, "stop")


def test_one_cut_choice_holds_back_the_calls_of_all():
    second = [in_choice(1, event) for event in (ROLE, calls(header('{"comm', id="b")), CALLED)]
    run = normalize([ROLE, calls(header(LS)), CALLED, *second, DONE], request=asking(n=2))
    assert run.result.error and b"command" not in run.out


def test_a_finished_choice_does_not_hold_up_the_text_of_another():
    events = [
        chunk({"role": "assistant", "content": "Hi"}),
        STOP,
        in_choice(1, chunk({"role": "assistant", "content": "Yo"})),
    ]
    assert Normalizer(asking(n=2)).feed(to_stream(events)) == to_stream(events)


def test_made_ids_are_the_same_on_replay_and_differ_between_requests():
    events = [ROLE, calls(header(LS, id=None)), CALLED, DONE]
    first, again, other = (normalize(events, request=asking(seed=seed)).result.calls[0]["id"] for seed in (1, 1, 2))
    assert first == again != other and first.isalnum() and len(first) == 9


def test_strict_mode_leaves_only_openais_schema():
    call = header(LS, extra_content={"google": {"thought_signature": "s"}})
    events = [chunk({"role": "assistant", "reasoning_content": "Hm."}, timings={"a": 1}), calls(call), CALLED, DONE]
    assert normalize(events, strict=True).out == to_stream([ROLE, calls(header(LS)), CALLED, DONE])


def test_strict_mode_also_strips_what_follows_the_close():
    normalizer = normalize([ROLE, chunk(finish="stop"), DONE], strict=True).normalizer
    assert normalizer.feed(to_stream([chunk({"content": "Late."}, vendor="x")])) == to_stream(
        [chunk({"content": "Late."})]
    )


def test_a_plain_reply_keeps_its_unknown_fields_through_a_repair():
    message = {
        "role": "assistant",
        "content": None,
        "reasoning_details": [{"type": "t"}, {"type": "t"}],
        "annotations": [],
    }
    choice = {"index": 0, "finish_reason": "stop", "logprobs": None, "native": "x"}
    sent = chunk(
        object="chat.completion",
        usage=USAGE,
        cost=1,
        choices=[choice | {"message": message | {"tool_calls": [header(LS, index=None)]}}],
    )
    got = json.loads(normalize(json.dumps(sent).encode(), request=asking(stream=False)).out)
    assert got == sent | {"choices": [sent["choices"][0] | {"finish_reason": "tool_calls"}]}

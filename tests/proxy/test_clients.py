"""Real clients, through a real mitmdump."""

import json

import anthropic
import openai
import pytest

from testkit.families import FAMILIES, GRAMMARS
from testkit.faults import spoilt
from toolmend.samples.events import Part, reply
from toolmend.samples.field_reports import FIELD_REPORTS
from toolmend.samples.sample import request_for, to_stream

OPTIONS = {"api_key": "unused", "max_retries": 0}


def arguments_for(protocol):
    return {key: value for key, value in request_for(protocol).items() if key != "stream"}


def ask_chat(url, streamed=True):
    with openai.OpenAI(base_url=f"{url}/v1", **OPTIONS) as client:
        if streamed:
            with client.chat.completions.stream(**arguments_for("chat")) as stream:
                completion = stream.get_final_completion()
        else:
            completion = client.chat.completions.create(**arguments_for("chat"))
    message = completion.choices[0].message
    return message.content or "", [
        (call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or ()
    ]


def ask_messages(url, streamed=True):
    with anthropic.Anthropic(base_url=url, **OPTIONS) as client:
        if streamed:
            with client.messages.stream(**arguments_for("messages")) as stream:
                blocks = stream.get_final_message().content
        else:
            blocks = client.messages.create(**arguments_for("messages")).content
    return "".join(b.text for b in blocks if b.type == "text"), [
        (b.name, b.input) for b in blocks if b.type == "tool_use"
    ]


def ask_responses(url, streamed=True):
    with openai.OpenAI(base_url=f"{url}/v1", **OPTIONS) as client:
        if streamed:
            with client.responses.stream(**arguments_for("responses")) as stream:
                response = stream.get_final_response()
        else:
            response = client.responses.create(**arguments_for("responses"))
    return response.output_text, [
        (i.name, json.loads(i.arguments)) for i in response.output if i.type == "function_call"
    ]


CLIENTS = {"chat": ask_chat, "messages": ask_messages, "responses": ask_responses}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("sample", FIELD_REPORTS, ids=lambda sample: sample.request["model"])
def test_the_field_reports_fail_without_the_proxy_and_work_with_it(proxy, upstream, sample):
    wanted = ("", [("bash", {"command": "ls -la"})])
    upstream.answer(sample.body)
    assert ask_chat(proxy.url) == wanted
    try:
        direct = ask_chat(upstream.url)
    except (TypeError, AssertionError):
        direct = None
    assert direct != wanted


@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize("protocol", CLIENTS)
def test_official_clients_get_what_was_meant(proxy, upstream, protocol, streamed):
    for seed in range(1000, 1015):
        plan, body = spoilt(seed, protocol)
        upstream.answer(body)
        assert CLIENTS[protocol](proxy.url, streamed) == (plan.text, plan.calls), seed


@pytest.mark.parametrize("protocol", CLIENTS)
def test_official_clients_get_leaked_calls(proxy, upstream, protocol):
    wanted = [("bash", {"command": "ls", "timeout": 5})]
    for family in GRAMMARS.values():
        upstream.answer(to_stream(reply(protocol, [Part(list(FAMILIES[family](wanted)))])))
        assert CLIENTS[protocol](proxy.url) == ("", wanted), family


@pytest.mark.parametrize(("length", "streamed"), [(1, True), (40, True), (40, False)])
@pytest.mark.parametrize("protocol", CLIENTS)
def test_official_clients_fail_on_a_cut_call(proxy, upstream, protocol, length, streamed):
    upstream.answer(to_stream(reply(protocol, [Part(['{"command":"', "rm -r build " * length], "bash")])))
    words = r"withheld|response\.completed|Connection"
    with pytest.raises((openai.APIError, anthropic.APIError, RuntimeError), match=words):
        CLIENTS[protocol](proxy.url, streamed)

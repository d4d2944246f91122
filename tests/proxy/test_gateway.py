"""toolmend on both sides of a stand-in gateway."""

import json
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from testkit import rig
from toolmend.proxy.saving import saved
from toolmend.report.report import build
from toolmend.samples.events import Part, reply
from toolmend.samples.sample import request_for, to_stream

GATEWAY_FAULTS = {
    "faithful": lambda body: body,
    "drops the type": lambda body: body.replace(b'"type":"function",', b""),
    "changes a call": lambda body: body.replace(b"echo", b"rm"),
    "loses a call": lambda body: to_stream(reply("chat", [Part(["Fine."])])),
}


def provider(wire):
    prompt = wire.received.json["messages"][-1]["content"]
    body = to_stream(reply("chat", [Part(["Fine."]), Part([json.dumps({"command": f"echo {prompt}"})], "bash")]))
    wire.server.together.wait(rig.PATIENCE)
    body = body[:-300] if "cut" in prompt else body
    wire.stream(body.replace(b'"tool_calls"}', b'"stop"}') if "sloppy" in prompt else body)


@pytest.fixture(scope="module")
def chain(upstream, tmp_path_factory):
    port = rig.free_port()

    def gateway(wire):
        request = wire.received.json
        wire.server.together.wait(rig.PATIENCE)
        forwarded = json.dumps(request | {"model": "renamed"}).encode()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{port + 1}/v1/chat/completions", forwarded) as response:
            body = response.read()
        if "in turn" not in request["messages"][-1]["content"]:
            wire.server.together.wait(rig.PATIENCE)  # Otherwise the order of the replies could tell them apart.
        wire.stream(GATEWAY_FAULTS[request["model"]](body))

    with rig.Server() as middle:
        middle.script, upstream.script = gateway, provider
        command = [rig.BIN / "toolmend", "serve", middle.url, "--provider", upstream.url, "--port", str(port), "--"]
        with rig.Proxy(tmp_path_factory.mktemp("chain"), command, port) as proxy:

            def ask(*requests):
                """Send the (gateway fault, prompt) pairs at once. Returns their reports, in the same order."""
                middle.together, upstream.together = threading.Barrier(len(requests)), threading.Barrier(len(requests))
                known = len(proxy.flows())
                bodies = [
                    request_for("chat", prompt=prompt) | {"model": fault, "seed": n}
                    for n, (fault, prompt) in enumerate(requests)
                ]
                with ThreadPoolExecutor(len(bodies)) as pool:
                    list(pool.map(lambda body: proxy.post(body).read(), bodies))
                rig.wait_until(lambda: len(proxy.flows()) == known + 2 * len(requests))
                outer = [(flow, record) for flow in proxy.flows()[known:] if (record := saved.load(flow)).via_gateway]
                return [
                    (flow, build(record))
                    for flow, record in sorted(outer, key=lambda pair: pair[1].request.body["seed"])
                ]

            ask.proxy = proxy
            yield ask


def test_each_fault_is_put_down_to_its_source_with_requests_running_at_once(chain):
    asked = [
        ("faithful", "a"),
        ("faithful", "sloppy b"),
        ("drops the type", "sloppy c"),
        ("changes a call", "d"),
        ("loses a call", "e"),
    ]
    flows, reports = zip(*chain(*asked), strict=True)
    assert [{str(count.rule): count.source for count in report.rules} for report in reports[:3]] == [
        {},
        {"finish-wrong": "provider"},
        {"finish-wrong": "provider", "type-missing": "gateway"},
    ]
    assert [report.problems for report in reports] == [
        *([], [], []),
        ["The gateway changed the arguments of a call to bash."],
        ["The gateway lost a call to bash."],
    ]
    assert [flow.comment for flow in (flows[0], flows[4])] == [
        "",
        "gateway at fault · upstream, not repaired",
    ]


def test_a_cut_is_the_providers_and_hiding_it_is_the_gateways(chain):
    passed_on, hidden = (report for _, report in chain(("faithful", "cut a"), ("loses a call", "cut b")))
    assert passed_on.gateway.summary == "provider at fault"
    assert hidden.problems == ["The gateway passed a cut or failed reply off as finished."]


def test_identical_requests_that_cannot_be_told_apart_say_so(chain, upstream):
    turn = iter(range(2))

    def varying(wire):
        wire.received.body = wire.received.body.replace(b"same", b"%d" % next(turn))
        provider(wire)

    upstream.script = varying
    reports = [report for _, report in chain(("changes a call", "same"), ("changes a call", "same"))]
    assert all("not sure" in report.headline and not report.problems for report in reports)


def test_a_reply_that_ends_before_its_twin_begins_is_paired(chain, upstream):
    turn, known = iter(range(2)), len(chain.proxy.flows())

    def one_by_one(wire):
        wire.server.together.wait(rig.PATIENCE)
        if number := next(turn):
            rig.wait_until(lambda: len(chain.proxy.flows()) == known + 2)
        wire.stream(to_stream(reply("chat", [Part([json.dumps({"command": f"echo {number}"})], "bash")])))

    upstream.script = one_by_one
    reports = [report for _, report in chain(("changes a call", "in turn"), ("changes a call", "in turn"))]
    assert sorted(report.problems for report in reports) == [
        [],
        ["The gateway changed the arguments of a call to bash."],
    ]

"""Rebuilds flows/, by sending synthetic replies through a real mitmdump."""

import json
import tempfile
import urllib.request
from pathlib import Path

from mitmproxy.io import FlowWriter

from testkit import records, rig
from toolmend import Rule
from toolmend.protocols import PROTOCOLS
from toolmend.samples import field_reports
from toolmend.samples.events import Part, reply
from toolmend.samples.examples import EXAMPLES
from toolmend.samples.sample import Sample, request_for, to_stream

LIST, STATUS = Part(['{"command":', '"ls -la"}'], "bash"), Part(["{}"], "git_status")
LEAK = Part(["I will list it.\n", "<tool_call>bash<arg_key>command</arg_key>", "<arg_value>ls</arg_value></tool_call>"])
JSON = {"Content-Type": "application/json"}
SAMPLES = {
    "repeated-header": field_reports.REPEATED_HEADER,
    "call-in-reasoning": field_reports.CALL_IN_REASONING,
    "object-arguments": field_reports.OBJECT_ARGUMENTS,
    "clean": Sample(reply("chat", [Part(["I will ", "list it."]), LIST])),
    "cut-call": EXAMPLES[Rule.TRUNCATED_CALL],
    "messages": Sample(reply("messages", [LEAK]), "messages"),
    "ollama": Sample(reply("ollama", [LEAK]), "ollama"),
    "responses": Sample(reply("responses", [Part(['{"command":"ls",', '"timeout":"30"}'], "bash")]), "responses"),
}


def save(name, flows):
    with (rig.ROOT / "flows" / f"{name}.flows").open("wb") as file:
        for flow in flows:
            FlowWriter(file).add(flow)


def ask(proxy, request, protocol="chat"):
    with proxy.next_flow() as flows:
        proxy.post(request, protocol).read()
    return flows


def streams(*parts):
    return lambda wire: wire.stream(*(to_stream([event]) for event in reply("chat", parts)))


def record_samples(folder, upstream):
    with rig.start(folder, upstream) as proxy:
        for name, sample in SAMPLES.items():
            events = [to_stream([event]) for event in sample.events]
            upstream.answer(*events, headers={"Content-Type": PROTOCOLS[sample.protocol].framing.content_type})
            save(name, ask(proxy, sample.request, sample.protocol))

        upstream.script = rig.in_turn(streams(records.SAID, records.CUT), streams(LIST))
        save("second-try", ask(proxy, request_for("chat", prompt="Clean up, or else list the folder.")))

        refusal = records.refusal("System message must be at the beginning.")
        upstream.script = rig.in_turn(lambda wire: wire.sized(refusal.body, JSON, refusal.status), streams(LIST))
        request = request_for("chat")
        request["messages"].append({"role": "system", "content": "Answer briefly."})
        save("refused-request", ask(proxy, request))


def record_gateway(folder, provider):
    """The provider makes two valid calls. The gateway shortens the first, loses the second, and says `stop`."""
    port = rig.free_port()

    def lossy(wire):
        request = json.dumps(wire.received.json | {"model": "provider-model"}).encode()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{port + 1}{wire.received.path}", request) as response:
            events = response.read().replace(b'"tool_calls"}', b'"stop"}').replace(b"/tmp", b"").split(b"\n\n")
        wire.stream(b"\n\n".join(event for event in events if b'"index":1' not in event))

    provider.answer(to_stream(reply("chat", [Part(['{"command":', '"rm -r out/tmp"}'], "bash"), STATUS])))
    with rig.Server() as gateway:
        gateway.script = lossy
        command = [rig.BIN / "toolmend", "serve", gateway.url, "--provider", provider.url, "--port", str(port), "--"]
        with rig.Proxy(folder, command, port) as proxy:
            proxy.post().read()
            save("gateway", rig.wait_until(lambda: proxy.flows()[1:] and proxy.flows()[::-1]))


if __name__ == "__main__":
    with rig.Server() as server:
        for record in (record_samples, record_gateway):
            with tempfile.TemporaryDirectory() as scratch:
                record(Path(scratch), server)

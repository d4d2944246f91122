"""Rebuilds flows/, by sending synthetic replies through a real mitmdump."""

import json
import tempfile
import urllib.request
from pathlib import Path

from mitmproxy.io import FlowWriter

from testkit import rig
from toolmend import Rule
from toolmend.samples import field_reports
from toolmend.samples.events import Part, reply
from toolmend.samples.examples import EXAMPLES
from toolmend.samples.sample import Sample, to_stream

LIST, STATUS = Part(['{"command":', '"ls -la"}'], "bash"), Part(["{}"], "git_status")
LEAK = Part(["I will list it.\n", "<tool_call>bash<arg_key>command</arg_key>", "<arg_value>ls</arg_value></tool_call>"])
SAMPLES = {
    "repeated-header": field_reports.REPEATED_HEADER,
    "call-in-reasoning": field_reports.CALL_IN_REASONING,
    "object-arguments": field_reports.OBJECT_ARGUMENTS,
    "clean": Sample(reply("chat", [Part(["I will ", "list it."]), LIST])),
    "cut-call": EXAMPLES[Rule.TRUNCATED_CALL],
    "messages": Sample(reply("messages", [LEAK]), "messages"),
    "responses": Sample(reply("responses", [Part(['{"command":"ls",', '"timeout":"30"}'], "bash")]), "responses"),
}


def save(name, flows):
    with (rig.ROOT / "flows" / f"{name}.flows").open("wb") as file:
        for flow in flows:
            FlowWriter(file).add(flow)


def record_samples(folder, upstream):
    with rig.start(folder, upstream) as proxy:
        for name, sample in SAMPLES.items():
            upstream.answer(*(to_stream([event]) for event in sample.events))
            with proxy.next_flow() as flows:
                proxy.post(sample.request, sample.protocol).read()
            save(name, flows)


def record_gateway(folder, provider):
    """The provider makes two valid calls. The gateway loses the second, and says `stop`."""
    port = rig.free_port()

    def lossy(wire):
        request = json.dumps(wire.received.json | {"model": "provider-model"}).encode()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{port + 1}{wire.received.path}", request) as response:
            events = response.read().replace(b'"tool_calls"}', b'"stop"}').split(b"\n\n")
        wire.stream(b"\n\n".join(event for event in events if b'"index":1' not in event))

    provider.answer(to_stream(reply("chat", [LIST, STATUS])))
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

"""Records of turns with several tries, put together by hand, for tests of what reports make of them."""

import json
from dataclasses import replace

from toolmend import jsontext
from toolmend.findings import Finding
from toolmend.report.record import Fate, Timing, Try
from toolmend.rules import Rule
from toolmend.samples.events import Part, reply
from toolmend.samples.sample import Sample

LS = Part(['{"command":', '"ls -la"}'], "bash")
NOTE = "Nothing ran: your call was cut."
PROMPT = "The launch code for the north silo is tangerine"


def asked_again(protocol="chat"):
    """The first try says a sentence and cuts its call. The second makes the call."""
    said = Part(["I will ", "list it."])
    cut = Sample(reply(protocol, [said, Part(['{"command":"rm -r ou'], "bash")]), protocol).examine()
    later = Sample(reply(protocol, [LS]), protocol)
    client = Sample(reply(protocol, [said, LS]), protocol)
    sent_events = next(
        n for n, pair in enumerate(zip(client.events, reply(protocol, [said]), strict=False)) if pair[0] != pair[1]
    )
    cut.origins.bounds[:] = 0, sent_events
    key = "input" if protocol == "responses" else "messages"
    request = later.request | {key: [*later.request[key], {"role": "user", "content": NOTE}]}
    findings = [Finding(Rule.ASKED_AGAIN, "")]
    second = Try(later.body, findings, 200, Fate.CONTINUED, jsontext.to_bytes(request), NOTE, Timing(1.0, 3.5))
    return replace(cut, client=client.body, tries=[replace(cut.sent, timing=Timing(0.0, 1.0)), second])


def request_repaired():
    """The server refuses a system message that is not the first, and its error quotes that message."""
    hello, misplaced = {"role": "user", "content": "Hello there"}, {"role": "system", "content": PROMPT}
    sample = Sample(reply("chat", [LS]), asks={"messages": [hello, misplaced], "temperature": 0.25})
    error = json.dumps({"error": {"message": f"System message must be at the beginning, got {misplaced}"}})
    fixed = sample.request | {"messages": [hello, {"role": "user", "content": f"Note: {PROMPT}"}]}
    tries = [
        Try(error.encode(), [], 400, Fate.REFUSED, timing=Timing(0.0, 0.1)),
        Try(sample.body, [Finding(Rule.SYSTEM_MISPLACED, "messages[1]")], request=jsontext.to_bytes(fixed)),
    ]
    return replace(sample.examine(), tries=tries)

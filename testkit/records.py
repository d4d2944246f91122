"""Records of turns with several tries, made by a real exchange with no sockets."""

import json

from mitmproxy import http

from testkit.turns import Bench, Reply, valid
from toolmend.proxy.traffic.handled import HandledFlow
from toolmend.samples.events import Part
from toolmend.samples.sample import SCHEMAS, request_for

LS = Part(['{"command":', '"ls -la"}'], "bash")
SAID = Part(["I will ", "list it."])
CUT = Part(['{"command":"rm -r ou'], "bash")
PROMPT = "The launch code for the north silo is tangerine"
MISPLACED = {"role": "system", "content": PROMPT}
MISPLACED_REQUEST = request_for("chat") | {"temperature": 0.25}
MISPLACED_REQUEST["messages"] = [*MISPLACED_REQUEST["messages"], MISPLACED]


def refusal(message, status=400):
    return Reply(json.dumps({"error": {"message": message}}).encode(), status)


MISPLACED_REFUSAL = refusal(f"System message must be at the beginning, got {MISPLACED}")


def record_of(protocol, *replies, **options):
    url = "http://upstream.test/"
    exchange = Bench().play(protocol, *replies, **options).exchange
    return HandledFlow(exchange, url, http.Request.make("POST", url)).record()


def asked_again(protocol="chat"):
    """The first try says a sentence and cuts its call. The second makes the call."""
    return record_of(protocol, valid(protocol, SAID, CUT), valid(protocol, LS))


def request_repaired():
    """The server refuses a system message that is not the first, and its error quotes that message."""
    return record_of("chat", MISPLACED_REFUSAL, valid("chat", LS), request=MISPLACED_REQUEST)


def name_restored():
    """The server refuses a tool's long name, and calls the tool under the one that it is then given."""
    request = request_for("chat", {"git_status": SCHEMAS["git_status"], "run_" + "x" * 70: SCHEMAS["bash"]})
    too_long = refusal("Invalid 'tools[1].function.name': string too long. Expected a string with maximum length 64")
    fixed = record_of("chat", too_long, valid("chat", SAID), request=request).tries[1].request
    alias = json.loads(fixed)["tools"][1]["function"]["name"]
    return record_of("chat", too_long, valid("chat", Part(LS.pieces, alias)), request=request)


def call_in_error():
    """The server's parser fails, and its error quotes the call."""
    call = '<function=bash>{"command":"ls -la"}</function>'
    error = {"message": "Failed to call a function.", "code": "tool_use_failed", "failed_generation": call}
    return record_of("chat", Reply(json.dumps({"error": error}).encode(), 400))

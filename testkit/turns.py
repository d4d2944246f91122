"""Synthetic failed turns, and a transport with no sockets that plays them to an exchange."""

import json
from dataclasses import dataclass, field
from itertools import count, pairwise

from testkit.reading import read
from toolmend.exchange.exchange import Exchange
from toolmend.exchange.policy import Policy
from toolmend.exchange.requester import Learnt
from toolmend.exchange.requests import Scope
from toolmend.exchange.retries import RetryMemory
from toolmend.exchange.steps import Answer, Ask, Break, End, Head, Open
from toolmend.protocols import PROTOCOLS
from toolmend.samples.events import Part, reply
from toolmend.samples.sample import request_for, to_stream

SSE_PROTOCOLS = ("chat", "messages", "responses")
LS = [("bash", {"command": "ls"})]
CALL = Part(['{"command":', '"ls"}'], "bash")
NEVER_RUN = "never run"  # In the calls of every try that fails.
CUT_CALL = Part([f'{{"command":"{NEVER_RUN}'], "bash")
LIVE_CUT_CALL = Part(['{"path":"a","content":"', *[f"{NEVER_RUN} " * 5] * 400], "write_file")
PARSER_ERROR = b'{"error":{"message":"XML syntax error on line 3: unexpected EOF"}}'
_TO_LIMIT = {
    b'"finish_reason":"tool_calls"': b'"finish_reason":"length"',
    b'"stop_reason":"tool_use"': b'"stop_reason":"max_tokens"',
    b"response.completed": b"response.incomplete",
    b'"completed","output"': b'"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output"',
}
_models = count()


@dataclass(frozen=True)
class Reply:
    """What the upstream does on one try. Status 0 is a failed connect."""

    body: bytes = b""
    status: int = 200
    breaks: bool = False


def of_new_model(protocol="chat"):
    """A request to which nothing applies that a proxy has learnt from earlier ones."""
    return request_for(protocol) | {"model": f"model-{next(_models)}"}


def valid(protocol, *parts):
    return Reply(to_stream(reply(protocol, parts)))


def at_limit(protocol, *parts):
    body = valid(protocol, *parts).body
    for old, new in _TO_LIMIT.items():
        body = body.replace(old, new)
    return Reply(body)


def stopping_in_call(protocol, *parts, breaks):
    events = [to_stream([event]) for event in reply(protocol, parts)]
    last = max(at for at, event in enumerate(events) if NEVER_RUN.encode() in event and b'delta"' in event)
    return Reply(b"".join(events[: last + 1]), breaks=breaks)


# Each makes a failed turn that can be asked for again, after the parts of text that it is given.
FAILURES = {
    "cut": lambda protocol, *text: valid(protocol, *text, CUT_CALL),
    "limit": lambda protocol, *text: at_limit(protocol, *text, CUT_CALL),
    "sound call, then a cut one": lambda protocol, *text: at_limit(
        protocol, *text, Part([json.dumps({"command": NEVER_RUN})], "bash"), CUT_CALL
    ),
    "unreadable": lambda protocol, *text: valid(protocol, *text, Part([f'{{"command":"a "{NEVER_RUN}" b"}}'], "bash")),
    "body ends": lambda protocol, *text: stopping_in_call(protocol, *text, CUT_CALL, breaks=False),
    "connection breaks": lambda protocol, *text: stopping_in_call(protocol, *text, CUT_CALL, breaks=True),
}
FAILURES_WITH_NO_TEXT = {
    "empty": valid,
    "reasoning only": lambda protocol: valid(protocol, Part(["Hm", "m."], is_reasoning=True)),
    "parser": lambda protocol: Reply(PARSER_ERROR, 500),
}


@dataclass
class Outcome:
    exchange: Exchange
    asked: list = field(default_factory=list)  # The body of each request that the upstream got.
    head: Head | None = None
    body: bytes = b""
    ending: type | None = None

    def take(self, steps):
        for step in steps:
            assert self.ending is None, "a step after the ending"
            if isinstance(step, Ask):
                self.asked.append(step.body)
            elif isinstance(step, Open | Answer):
                assert self.head is None, "a second head"
                self.head = step.head
            assert self.head or not isinstance(step, bytes | End), "a body with no head"
            self.body += step if isinstance(step, bytes) else step.body if isinstance(step, Answer) else b""
            self.ending = type(step) if isinstance(step, End | Break | Answer) else None

    @property
    def result(self):
        return read(self.exchange.protocol.name, self.body)

    @property
    def rules(self):
        return [{str(finding.rule) for finding in each.findings} for each in self.exchange.tries]


class Bench:
    """One proxy's memory and clock."""

    def __init__(self):
        self.now = 0.0
        self.learnt = Learnt(retries=RetryMemory(lambda: self.now))

    def start(self, protocol="chat", request=None, key=b"key", **policy):
        data = json.dumps(request or request_for(protocol)).encode()
        asked = PROTOCOLS[protocol].parse_request(data)
        scope = Scope("http://upstream.test", key, asked.model)
        exchange = Exchange(
            PROTOCOLS[protocol], asked, data, Policy(**policy), self.learnt, scope, clock=lambda: self.now
        )
        outcome = Outcome(exchange)
        outcome.take([exchange.ask()])
        return outcome

    def play(self, protocol, *replies, rng=None, **options):
        """One request of the client's. Fails unless it takes exactly as many tries as there are `replies`."""
        outcome = self.start(protocol, **options)
        for number, each in enumerate(replies, 1):
            assert len(outcome.asked) == number and not outcome.ending, f"try {number} was not asked for"
            answer(outcome, each, rng)
        assert outcome.ending and len(outcome.asked) == len(replies), "one more try was asked for"
        return outcome

    def wait(self, outcome, seconds):
        for _ in range(seconds):
            self.now += 1
            outcome.take(() if outcome.ending else outcome.exchange.tick())


def answer(outcome, upstream, rng=None, *, ends=True):
    """Play one try. A plain request gets a 200's events as one document."""
    exchange, body, content_type = outcome.exchange, upstream.body, "application/json"
    if upstream.status == 200 and not exchange.request.streamed:
        events = (json.loads(line[5:]) for line in body.splitlines() if line.startswith(b"data: {"))
        body = json.dumps(exchange.protocol.assemble(events)).encode()
    elif upstream.status == 200:
        content_type = "text/event-stream"
    if upstream.status:
        outcome.take(exchange.read_head(Head(upstream.status, content_type)))
    cuts = sorted(rng.choices(range(len(body) + 1), k=rng.choice([1, 5, 200]))) if rng else []
    for start, end in pairwise([0, *cuts, len(body)]):
        outcome.take(exchange.read(body[start:end]) if end > start else ())
    if ends:
        outcome.take(exchange.read_break("reset") if upstream.breaks or not upstream.status else exchange.read_end())

from testkit.reading import normalize
from toolmend import Normalizer
from toolmend.protocols import PROTOCOLS
from toolmend.samples.events import Part, chunk, reply
from toolmend.samples.sample import request_for, to_stream
from toolmend.wire import body, sse


def signed_reply(thought, *parts):
    role, *rest = reply("chat", parts)
    detail = {"type": "reasoning.text", "text": thought, "signature": thought.upper(), "index": 0}
    return to_stream([role, chunk({"reasoning_details": [detail]}), *rest])


def test_the_signed_reasoning_of_two_tries_is_not_joined():
    first = Normalizer(request_for("chat"), defer=True)
    out = first.feed(signed_reply("one")) + first.close()
    later = first.next_try()
    later.feed(signed_reply("two", Part(['{"command":"ls"}'], "bash")))
    later.close()
    out += first.continue_with(later)
    message = PROTOCOLS["chat"].assemble(body.events_in(sse.split(out)))["choices"][0]["message"]
    signed = [(item["text"], item["signature"]) for item in message["reasoning_details"]]
    assert signed == [("one", "ONE"), ("two", "TWO")] and not normalize(out).rules

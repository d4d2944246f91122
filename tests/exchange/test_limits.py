"""The limits on what an exchange decompresses, holds and records, at their real sizes."""

import pytest
from mitmproxy.net import encoding

from testkit.capped import run_capped
from testkit.turns import Bench, Reply, answer
from toolmend import limits
from toolmend.exchange.steps import Head
from toolmend.limits import MIB
from toolmend.proxy.traffic.handled import HandledFlow
from toolmend.report.report import build
from toolmend.samples.events import chunk
from toolmend.samples.sample import to_stream


def compressed_bomb(status):
    for name in ("gzip", "br", "zstd"):
        bomb, outcome = encoding.encode(bytes(100 * MIB), name), Bench().start()
        exchange = outcome.exchange
        outcome.take([*exchange.read_head(Head(status, "text/event-stream", name)), *exchange.read(bomb)])
        outcome.take(exchange.read_end())
        yield bomb, outcome


def decompression():
    assert all("the limit on" in outcome.result.error for _, outcome in compressed_bomb(200))
    assert all(outcome.body == bomb for bomb, outcome in compressed_bomb(500))


def endless_error():
    outcome = Bench().start()
    answer(outcome, Reply(bytes(limits.EVENT_BYTES + 1), 500), ends=False)
    assert outcome.head.status == 502 and b"the limit on an HTTP error's body is 32 MiB" in outcome.body


def capture():
    outcome, piece = Bench().start(), to_stream([chunk({"content": "x" * MIB})])
    answer(outcome, Reply(to_stream([chunk({"role": "assistant"})])), ends=False)
    assert all(list(outcome.exchange.read(piece)) == [piece] for _ in range(80))
    outcome.take(outcome.exchange.read_end())
    record = HandledFlow(outcome.exchange, "http://upstream.test", None).record()
    assert len(record.upstream) <= limits.CAPTURE_BYTES
    assert any("capture limit" in caveat for caveat in build(record).caveats)


@pytest.mark.parametrize("check", [decompression, endless_error, capture])
def test_the_limit_holds_in_bounded_memory(check):
    run_capped(check)

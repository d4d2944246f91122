"""Each use of mitmproxy's internals, against the installed mitmproxy."""

import gc
import random
import weakref
from itertools import pairwise

import h11
import pytest
from h11._readers import ChunkedReader
from h11._receivebuffer import ReceiveBuffer
from mitmproxy import http
from mitmproxy.addons import proxyserver
from mitmproxy.proxy.layers import http as layers
from mitmproxy.proxy.layers.http import _http1
from mitmproxy.test import taddons, tflow

from testkit import rig
from toolmend.proxy import compat


def test_nothing_is_missing():
    assert compat.missing() == []


def test_start_up_stops_with_a_clear_message_if_an_internal_has_moved(tmp_path):
    script = tmp_path / "script" / "later_mitmproxy.py"
    script.parent.mkdir()
    script.write_text(
        "from mitmproxy.proxy.layers.http import HttpStream\n"
        "del HttpStream.make_server_connection\n"
        "from toolmend.proxy.addons import addons\n"
    )
    done = rig.run_once(tmp_path, script=script)
    assert done.returncode == 1 and "Traceback" not in done.stdout + done.stderr
    assert "which lacks mitmproxy.proxy.layers.http.HttpStream.make_server_connection" in done.stdout + done.stderr


def test_the_stream_and_the_reader_are_replaced_and_put_back():
    class Ours(layers.HttpStream):
        pass

    with taddons.context(proxyserver.Proxyserver()) as test:
        layer = layers.HttpLayer(layers.Context(tflow.tclient_conn(), test.options), layers.HTTPMode.regular)
        undo = compat.replace_stream(Ours)
        list(layer.make_stream(1))
        reader = _http1.make_body_reader(None)
        undo()
        list(layer.make_stream(3))
    assert [type(stream) for stream in layer.streams.values()] == [Ours, Ours.__base__]
    assert (type(reader), type(_http1.make_body_reader(None))) == (compat.JoiningReader, ChunkedReader)


def read_all(reader, reads):
    """What comes of each socket read, as mitmproxy would drive the reader; and what is left for the next message."""
    buffer, results = ReceiveBuffer(), []
    for data in reads:
        buffer += data
        try:
            while results[-1:] != ["end"] and (event := reader(buffer)):
                results.append(bytes(event.data) if isinstance(event, h11.Data) else "end")
        except h11.ProtocolError:
            return [*results, "error"], b""
    return results, bytes(buffer)


def test_the_chunks_of_one_read_are_one_piece():
    reads = [b"1\r\na\r\n2\r\nbc\r\n3\r\nd", b"ef\r\n1\r\ng\r\n0\r\nX-Cost: 1\r\n\r\nnext"]
    assert read_all(compat.JoiningReader(ChunkedReader()), reads) == ([b"abcd", b"efg", "end"], b"next")


@pytest.mark.parametrize("ending", [b"0\r\n\r\n", b"0;x=y\r\nA: b\r\n\r\nnext", b"zz\r\n", b"2\r\nabc\r\n", b"5\r\nab"])
def test_joining_reads_what_h11_reads(ending):
    def summary(results, rest):
        return b"".join(each for each in results if isinstance(each, bytes)), results[-1] in ("end", "error"), rest

    rng = random.Random(ending)
    for _ in range(200):
        chunks = [bytes(rng.choices(b"0a\r\n", k=rng.randint(1, 40))) for _ in range(rng.randint(1, 5))]
        body = b"".join(rng.choice([b"%x", b"%X", b"0%x;e"]) % len(each) + b"\r\n%b\r\n" % each for each in chunks)
        body += ending
        cuts = [0, *sorted(rng.sample(range(1, len(body)), rng.randint(0, 4))), len(body)]
        reads = [body[start:end] for start, end in pairwise(cuts)]
        ours, theirs = read_all(compat.JoiningReader(ChunkedReader()), reads), read_all(ChunkedReader(), reads)
        assert summary(*ours) == summary(*theirs)


def test_a_saved_copied_or_backed_up_state_is_edited():
    flow = tflow.tflow()
    compat.edit_saved_state(flow, lambda _, state: state | {"comment": "edited"})
    assert (flow.get_state()["comment"], flow.copy().comment, flow.comment) == ("edited", "edited", "")
    flow.backup()
    flow.revert()
    assert flow.comment == "edited"


def test_that_edit_does_not_keep_the_flow_alive():
    flow = http.HTTPFlow(tflow.tclient_conn(), tflow.tserver_conn())
    compat.edit_saved_state(flow, lambda _, state: state)
    reference = weakref.ref(flow)
    gc.disable()
    del flow
    is_freed = reference() is None
    gc.enable()
    assert is_freed


@pytest.mark.parametrize(
    ("setting", "problem"),
    [("ours_size=2", None), ("theirs=x", None), ("ours_size=x", "cannot set ours_size"), ("ours_sise=2", "no such")],
)
def test_options_that_cannot_be_set_are_reported(setting, problem):
    with taddons.context() as test:
        test.options.set(setting, defer=True)
        test.options.add_option("ours_size", int, 1, "")
        found = compat.refuse_unread_options("ours")
    assert problem in found if problem else found is None

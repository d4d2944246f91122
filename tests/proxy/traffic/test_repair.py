"""What is done to a flow while it runs: saving, killing, replaying and reverting it."""

import http.client
import threading

import pytest

from testkit import rig
from toolmend.proxy.saving import files
from toolmend.report.record import Progress
from toolmend.report.report import build
from toolmend.samples.events import Part, reply
from toolmend.samples.field_reports import OBJECT_ARGUMENTS
from toolmend.samples.sample import to_stream

EVENTS = [to_stream([event]) for event in reply("chat", [Part([f"word {n} " for n in range(300)])])]
EARLY, LATE = b"".join(EVENTS[:-3]), b"".join(EVENTS[-3:])


@pytest.fixture(scope="module")
def web(upstream, tmp_path_factory):
    with rig.start_web(tmp_path_factory.mktemp("web"), upstream) as proxy:
        yield proxy
    assert "has crashed" not in proxy.log and "Addon error" not in proxy.log


def paused_until(event):
    return lambda wire: (wire.start(), wire.chunks(*EVENTS[:-3]), event.wait(rig.PATIENCE), wire.chunks(LATE, b""))


def assert_holds_all_so_far(file):
    record = list(files.read_records(file))[-1]
    assert (record.upstream, record.client, record.progress) == (EARLY, EARLY, Progress.ARRIVING)
    assert not record.findings and build(record).headline == "still arriving"


def test_a_flow_that_is_saved_while_it_runs_holds_all_so_far(web, upstream):
    upstream.script = paused_until(saved := threading.Event())
    response = web.post()
    assert response.read(len(EARLY)) == EARLY
    assert_holds_all_so_far(web.api.get("/flows/dump").content)
    saved.set()
    assert response.read() == LATE


def test_so_does_one_that_is_running_at_exit(upstream, tmp_path):
    upstream.script = paused_until(over := threading.Event())
    with rig.start(tmp_path, upstream) as proxy:
        response = proxy.post()
        assert response.read(len(EARLY)) == EARLY
    over.set()
    response.close()
    assert_holds_all_so_far(proxy.flow_file.read_bytes())
    assert proxy.flows()[0].response.content == EARLY


def test_killing_a_running_flow_stops_both_sides(web, upstream):
    stopped = threading.Event()
    upstream.script = lambda wire: (wire.start(), wire.chunks(EARLY), wire.rfile.read(), stopped.set())
    response = web.post()
    assert response.read(len(EARLY)) == EARLY
    web.api.post(f"/flows/{web.api.get('/flows').json()[-1]['id']}/kill")
    with pytest.raises(http.client.IncompleteRead):
        response.read()
    assert stopped.wait(rig.PATIENCE)


def test_revert_during_a_replay_stops_neither_it_nor_later_ones(web, upstream):
    upstream.answer(OBJECT_ARGUMENTS.body)
    with web.next_flow() as flows:
        web.post().read()
    path, upstream.script = f"/flows/{flows[0].id}", paused_until(reverted := threading.Event())
    with web.next_flow() as replayed:
        web.api.post(f"{path}/replay")
        rig.wait_until(lambda: "response" in web.api.get("/flows").json()[-1])
        web.api.post(f"{path}/revert")
        reverted.set()
    assert (replayed[0].response.content, replayed[0].metadata["toolmend_verdict"]) == (EARLY + LATE, "clean")
    assert (replayed[0].marked, replayed[0].comment) == ("", "")
    upstream.answer(OBJECT_ARGUMENTS.body)
    with web.next_flow() as later:
        rig.wait_until(
            lambda: web.api.post("/commands/replay.client.count", json={"arguments": []}).json()["value"] == 0
        )
        web.api.post(f"{path}/replay")
    assert later[0].metadata["toolmend_verdict"] == "upstream, repaired"

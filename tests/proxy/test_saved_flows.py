"""Saving, reading and replaying flows, and keeping keys out of them."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from mitmproxy.io import FlowWriter

from testkit import rig
from testkit.reading import read
from toolmend.proxy.saving import files
from toolmend.report.record import FormatError
from toolmend.report.report import build
from toolmend.samples.field_reports import REPEATED_HEADER

LS = [("bash", {"command": "ls -la"})]
SECRETS = {"X-Api-Key": "short", "Cookie": "session=c00kie", "api-key": "azure-0123456789abcdef"}


@pytest.fixture(scope="module")
def recorded(upstream, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    upstream.answer(REPEATED_HEADER.body)
    with rig.start(folder, upstream, "--flow-detail", "3") as proxy:
        proxy.repaired = proxy.post().read()
    return proxy


def diff_in(output):
    lines = [line.strip() for line in output.splitlines()]
    return [line for line in lines if line.startswith(("🟥", "🟩", "event "))]


def write(path, flows):
    with path.open("wb") as file:
        for flow in flows:
            FlowWriter(file).add(flow)
    return path


def test_a_saved_flow_holds_both_sides(recorded):
    (record,) = files.read_records(recorded.flow_file.read_bytes())
    assert (record.upstream, record.client) == (REPEATED_HEADER.body, recorded.repaired)
    assert build(record).first_token > 0


def test_reading_shows_the_same_diff_also_without_the_addons_record(recorded, tmp_path):
    (bare,) = recorded.flows()
    bare.metadata, bare.comment, bare.marked, bare.response.content = {}, "", "", REPEATED_HEADER.body
    assert "🟥 - delta.extra_fields: null" in diff_in(recorded.log)
    for file in (recorded.flow_file, write(tmp_path / "bare.flows", [bare])):
        assert diff_in(rig.run_once(tmp_path, "-r", file, "--flow-detail", "3").stdout) == diff_in(recorded.log)


@pytest.mark.parametrize(
    ("expression", "matches"),
    [
        ("~comment header-repeated", 1),
        ("~marker wrench", 1),
        ('~meta "^toolmend_verdict: clean"', 0),
        ("~comment id-missing", 0),
    ],
)
def test_the_documented_filters(recorded, tmp_path, expression, matches):
    assert rig.run_once(tmp_path, "-r", recorded.flow_file, expression).stdout.count("POST ") == matches


def test_client_replay_judges_the_new_reply(recorded, upstream, tmp_path):
    upstream.answer(recorded.repaired)
    key = "/~q/Authorization/Bearer again"
    assert rig.run_once(tmp_path, "-C", recorded.flow_file, "-w", tmp_path / "again", "-H", key).returncode == 0
    (flow,) = rig.read_flows(tmp_path / "again")
    assert (flow.metadata["toolmend_verdict"], flow.comment, flow.marked) == ("clean", "", "")
    assert upstream.received[-1].headers["Authorization"] == "Bearer again"


def test_server_replay_repairs_nothing_twice(recorded, upstream, tmp_path):
    asked = len(upstream.received)
    with rig.start(tmp_path, upstream, "-S", recorded.flow_file) as proxy:
        assert proxy.post().read() == recorded.repaired
    assert len(upstream.received) == asked and read("chat", recorded.repaired).runnable == LS


def test_a_flow_saved_without_its_reply_is_not_judged(recorded, tmp_path):
    (bare,) = recorded.flows()
    bare.metadata, bare.comment, bare.marked, bare.response.raw_content = {}, "", "", None
    done = rig.run_once(tmp_path, "-r", write(tmp_path / "bare.flows", [bare]))
    assert "POST" in done.stdout and "toolmend" not in done.stdout


def test_a_later_format_is_refused_by_name(recorded, tmp_path):
    (flow,) = recorded.flows()
    flow.metadata["toolmend"]["version"] = 99
    with pytest.raises(FormatError, match="format 99"):
        list(files.read_records(write(tmp_path / "later", [flow]).read_bytes()))


def test_no_key_reaches_a_saved_flow_a_har_file_or_the_log(upstream, tmp_path):
    har, asked = tmp_path / "out.har", threading.Event()
    path = "/v1/chat/completions?key=query-0123456789abcdef&api-version=1"
    with rig.start(tmp_path, upstream, "--set", f"hardump={har}", "--flow-detail", "2") as proxy:
        upstream.answer(f'data: {{"error":{{"message":"bad key {rig.KEY}"}}}}\n\n'.encode())
        proxy.post(path=path, headers=SECRETS).read()
        upstream.script = lambda wire: wire.sized(f"bad key {rig.KEY}".encode(), {"Set-Cookie": "id=c00kie"}, 401)
        response = proxy.post(path="/v1/models", headers=SECRETS)
        assert (response.getheader("Set-Cookie"), response.read()) == ("id=c00kie", f"bad key {rig.KEY}".encode())
        assert upstream.received[-2].path == path and upstream.received[-2].headers["Cookie"] == SECRETS["Cookie"]
        upstream.script = lambda wire: (asked.set(), wire.rfile.read())
        waiting = ThreadPoolExecutor(1).submit(proxy.post, path=path, headers=SECRETS)
        assert asked.wait(rig.PATIENCE)
    assert isinstance(waiting.exception(), OSError)
    assert len(proxy.flows()) == 3 and len(json.loads(har.read_text())["log"]["entries"]) >= 2
    for secret in (rig.KEY, "short", "c00kie", "azure-0123", "query-0123"):
        assert secret.encode() not in proxy.flow_file.read_bytes() + har.read_bytes()
    assert rig.KEY not in proxy.log and "api-version=1" in proxy.flows()[0].request.path


def test_flows_saved_in_format_1_open_whole():
    first, *others = files.read_records((rig.ROOT / "tests/formats/1.flows").read_bytes())
    assert first.upstream == REPEATED_HEADER.body and read("chat", first.client).runnable == LS
    assert {str(finding.rule): finding.before for finding in first.findings}["header-repeated"] == [1, 2]
    assert [build(record).headline for record in others] == [
        "upstream, repaired",
        "upstream, not repaired (gateway at fault)",
        "clean",
    ]


def in_format_1(tmp_path, **changes):
    flow = rig.read_flows(rig.ROOT / "tests/formats/1.flows")[0]
    flow.metadata["toolmend"] |= changes
    flow.comment += " (my note)"
    return write(tmp_path / "old.flows", [flow])


def test_what_format_1_found_under_a_rule_that_is_gone_is_still_told(tmp_path):
    findings = [["restore-refused", b"It refused reasoning_content.", []], ["http-error", b"status 401", []]]
    (record,) = files.read_records(in_format_1(tmp_path, findings=findings, status=401, upstream=None).read_bytes())
    report = build(record)
    assert (report.headline, report.caveats) == ("request, refused", ["restore-refused: It refused reasoning_content."])


def test_a_format_1_flow_gets_todays_comment_and_keeps_the_users_note(tmp_path):
    rig.run_once(tmp_path, "-r", in_format_1(tmp_path), "-w", tmp_path / "again")
    (flow,) = rig.read_flows(tmp_path / "again")
    assert flow.comment.startswith("header-repeated") and flow.comment.endswith(" · upstream, repaired (my note)")
    assert flow.marked == ":wrench:"


def test_flows_saved_in_format_2_open_whole():
    records = files.read_records((rig.ROOT / "tests/formats/2.flows").read_bytes())
    assert [(build(record).headline, [each.fate.value for each in record.tries]) for record in records] == [
        ("upstream, repaired", ["sent", "continued"]),
        ("request, repaired", ["refused", "sent"]),
        ("upstream, not repaired", ["sent", "discarded"]),
        ("upstream, not repaired (gateway at fault)", ["sent"]),
        ("clean", ["sent"]),
        ("still arriving", ["sent"]),
    ]
    asked_again, repaired, *_, running = records
    second = build(asked_again).tries[1]
    assert "nothing ran" in second.note and (second.cost.output_tokens, second.cost.seconds > 0) == (12, True)
    assert read("chat", asked_again.client).runnable == LS
    assert [change.path for change in build(repaired).tries[1].request_changes] == ["messages[1].role"]
    assert running.client_reply.text == "I will list it." and running.upstream_reply.calls


def test_check_leaves_out_a_flow_that_was_edited_after_it_ran(recorded, tmp_path, caplog):
    (edited,), (whole,) = recorded.flows(), recorded.flows()
    edited.response.content = b"data: [DONE]\n\n"
    assert len(files.read_records(write(tmp_path / "edited", [edited, whole]).read_bytes())) == 1
    assert "flow 1 was edited" in caplog.text

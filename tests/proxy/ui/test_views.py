"""mitmweb's own list and Response tab, and what its buttons do to a flow's verdict."""

import json
import threading

import pytest
from playwright.sync_api import expect

from testkit import records, rig, turns
from testkit.turns import Reply, valid
from testkit.web import open_response
from toolmend.protocols import PROTOCOLS
from toolmend.samples.events import Part, calls, chunk, header, reply
from toolmend.samples.field_reports import OBJECT_ARGUMENTS
from toolmend.samples.sample import request_for, to_stream

HOSTILE = "<script>document.title='pwned'</script><img src=x onerror=\"document.title='pwned'\">\x1b[31m"
RETYPED = Part(['{"command":"ls",', '"timeout":"30"}'], "bash")


def test_the_row_leads_with_its_rule_and_the_diff_is_the_first_view(page, mitmweb):
    flow_id = mitmweb.ask(OBJECT_ARGUMENTS)
    view = open_response(page, flow_id)
    expect(view).to_contain_text("toolmend: upstream, repaired")
    expect(view).to_contain_text("🟩 + delta.tool_calls[0].index: 0")
    expect(view).to_contain_text(f"{mitmweb.address}/toolmend/{flow_id[:8]}")
    expect(page.locator("tr.selected")).to_contain_text("🔧")
    assert page.locator("tr.selected .col-comment").inner_text().startswith("finish-wrong, arguments-object")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_view_fits_a_window_of_1280_pixels(page, mitmweb, protocol):
    view = open_response(page, mitmweb.play(protocol, valid(protocol, Part(["word " * 99]), RETYPED)))
    expect(view).to_contain_text("arguments-schema-type")
    assert view.locator("pre").evaluate("text => text.scrollWidth <= text.clientWidth")


def test_the_other_views_show_each_try(mitmweb):
    first, second = valid("chat", records.CUT), valid("chat", records.LS)
    flow_id = mitmweb.play("chat", first, second)
    raw = mitmweb.view(flow_id, "toolmend upstream").replace("\n", "")
    assert all(each.body.decode().replace("\n", "") in raw for each in (first, second))
    whole = mitmweb.view(flow_id, "toolmend reply")
    assert (
        whole.index("From the upstream")
        < whole.index("rm -r ou")
        < whole.index("To the client")
        < whole.index("ls -la")
    )


def test_hostile_text_stays_text_in_the_view_the_pages_and_the_log(page, mitmweb):
    hostile = Reply(to_stream([chunk({"content": HOSTILE}), {"error": HOSTILE}]))
    flow_id = mitmweb.play("chat", hostile, request=request_for("chat") | {"model": HOSTILE})
    expect(open_response(page, flow_id)).to_contain_text("<script>document.title")
    for path in ("/toolmend", f"/toolmend/{flow_id}"):
        page.goto(path)
        expect(page.locator("main")).to_contain_text("<script>document.title='pwned'</script><img")
        assert page.title() == "toolmend" and page.locator("main script, img").count() == 0
    assert "\x1b[31m" not in mitmweb.proxy.log


def test_the_view_follows_a_running_stream_and_shows_what_is_held_as_held(page, mitmweb):
    early = to_stream(
        [chunk({"role": "assistant", "content": f"Your key is {rig.KEY}."}), calls(header('{"command":'))]
    )
    with mitmweb.paused("chat", early) as (flow_id, _):
        view = open_response(page, flow_id)
        expect(view).to_contain_text("toolmend: still arriving")
        expect(view).to_contain_text("Your key is toolmend-masked-")
        expect(view).to_contain_text("call 0 (held, not sent yet)")
        expect(view).not_to_contain_text("🟥")
    expect(view).to_contain_text("truncated-call")


def test_a_flow_that_is_saved_while_it_runs_opens_whole_and_unfinished(page, mitmweb, tmp_path):
    events = reply("chat", [Part([f"word{number} " for number in range(300)])])
    with mitmweb.paused("chat", to_stream(events[:-3]), to_stream(events[-3:])) as (flow_id, response):
        response.read(len(to_stream(events[:-3])))
        (file := tmp_path / "saved").write_bytes(page.request.get("/flows/dump").body())
    page.get_by_text("File", exact=True).click()
    with page.expect_response("**/flows/dump"):
        page.locator("input[type=file]").first.set_input_files(file)
    view = open_response(page, flow_id)
    for text in ("toolmend: still arriving", "text: word0 word1", "word299"):
        expect(view).to_contain_text(text)
    expect(view).not_to_contain_text("Found:")


def test_the_users_note_stays_and_a_removed_marker_stays_away(page, mitmweb):
    flow_id = mitmweb.ask(OBJECT_ARGUMENTS)
    comment = mitmweb.flow(flow_id)["comment"] + " · asked the vendor"
    mitmweb.api.put(f"/flows/{flow_id}", json={"comment": comment, "marked": ""})
    expect(open_response(page, flow_id)).to_contain_text("upstream, repaired")
    page.goto(f"/toolmend/{flow_id}")
    assert (mitmweb.flow(flow_id)["comment"], mitmweb.flow(flow_id)["marked"]) == (comment, "")

    mitmweb.answer(valid("chat", turns.CALL))
    with mitmweb.proxy.next_flow():
        mitmweb.api.post(f"/flows/{flow_id}/replay")
    assert mitmweb.flow(flow_id)["comment"] == "asked the vendor"


def test_replay_still_authenticates_and_judges_afresh(page, mitmweb):
    flow_id = mitmweb.ask(OBJECT_ARGUMENTS)
    copy = mitmweb.api.post(f"/flows/{flow_id}/duplicate").text
    mitmweb.answer(valid("chat", turns.CALL))
    for each in (flow_id, flow_id, copy):
        view = open_response(page, each)
        with mitmweb.proxy.next_flow() as flows:
            page.get_by_role("button", name="Replay").click()
        assert mitmweb.upstream.received[-1].headers["Authorization"] == f"Bearer {rig.KEY}"
        assert (flows[0].marked, flows[0].metadata["toolmend_verdict"]) == ("", "clean")
    expect(open_response(page, copy)).to_contain_text("toolmend: clean")
    assert rig.KEY not in view.inner_text() + mitmweb.api.get("/flows").text


def test_an_edited_request_gets_no_false_verdict(page, mitmweb):
    flow_id = mitmweb.play("chat", valid("chat", RETYPED))
    edited = json.dumps(request_for("chat") | {"stream": False, "tools": []})
    mitmweb.api.put(f"/flows/{flow_id}", json={"request": {"content": edited}})
    expect(open_response(page, flow_id)).to_contain_text("this flow was edited after it ran")
    assert mitmweb.flow(flow_id)["marked"] == "🔧"
    page.get_by_role("button", name="Revert").click()
    rig.wait_until(lambda: not mitmweb.flow(flow_id)["modified"])
    expect(open_response(page, flow_id)).to_contain_text("toolmend: upstream, repaired")


def test_nor_does_a_replay_that_waits_behind_another(page, mitmweb):
    first, queued = mitmweb.ask(OBJECT_ARGUMENTS), mitmweb.ask(OBJECT_ARGUMENTS)
    known, resumed = len(mitmweb.proxy.flows()), threading.Event()
    mitmweb.upstream.script = lambda wire: (resumed.wait(rig.PATIENCE), wire.stream(OBJECT_ARGUMENTS.body))
    for flow_id in (first, queued):
        mitmweb.api.post(f"/flows/{flow_id}/replay")
    page.goto(f"/toolmend/{queued}")
    expect(page.locator("main")).to_contain_text("waiting for its Replay")
    assert mitmweb.flow(queued)["marked"] == "🔧"
    resumed.set()
    rig.wait_until(lambda: len(mitmweb.proxy.flows()) == known + 2)


def test_revert_during_a_replay_stops_no_later_one(page, mitmweb):
    flow_id, asked, resumed = mitmweb.ask(OBJECT_ARGUMENTS), threading.Event(), threading.Event()
    good = valid("chat", turns.CALL)
    mitmweb.upstream.script = lambda wire: (asked.set(), resumed.wait(rig.PATIENCE), wire.stream(good.body))
    open_response(page, flow_id)
    with mitmweb.proxy.next_flow():
        page.get_by_role("button", name="Replay").click()
        assert asked.wait(rig.PATIENCE)
        with page.expect_response("**/revert*"):
            page.get_by_role("button", name="Revert").click()
        resumed.set()
    with mitmweb.proxy.next_flow():
        page.get_by_role("button", name="Replay").click()
    expect(open_response(page, flow_id)).to_contain_text("toolmend: clean")


def test_replay_of_a_reopened_flow_says_how_to_supply_a_key(page, mitmweb):
    mitmweb.api.post("/flows/dump", content=(rig.ROOT / "flows/clean.flows").read_bytes())
    flow_id = rig.wait_until(mitmweb.flows)[0]["id"]
    mitmweb.api.put(f"/flows/{flow_id}", json={"request": {"port": mitmweb.upstream.server_address[1]}})
    mitmweb.answer(records.refusal("No key", 401))
    with mitmweb.proxy.next_flow():
        mitmweb.api.post(f"/flows/{flow_id}/replay")
    page.goto(f"/toolmend/{flow_id}")
    expect(page.locator("h1")).to_have_text("request, refused")
    expect(page.locator("main")).to_contain_text("To supply a key")


def test_an_options_help_names_its_values_and_a_bad_one_is_refused(page, mitmweb):
    page.get_by_text("Options", exact=True).first.click()
    page.get_by_role("button", name="Edit Options").click()
    for values in ("One of: repair, observe", "From 0 to 65535", "name-near-miss"):
        expect(page.locator(".modal-body")).to_contain_text(values)
    for name, value in (("toolmend_provider_port", 99999), ("toolmend_disable", ["nonsense"])):
        with pytest.raises(Exception, match="400"):
            mitmweb.api.put("/options", json={name: value})
        assert not mitmweb.api.get("/options").json()[name]["value"]


def test_options_change_only_for_later_flows(mitmweb):
    opening = to_stream([chunk({"role": "assistant"})])
    with mitmweb.paused("chat", opening, OBJECT_ARGUMENTS.body) as (flow_id, _):
        mitmweb.api.put("/options", json={"toolmend_mode": "observe"})
    later = mitmweb.ask(OBJECT_ARGUMENTS)
    mitmweb.api.put("/options", json={"toolmend_mode": "repair"})
    assert ["Only observed" in mitmweb.view(each) for each in (flow_id, later)] == [False, True]

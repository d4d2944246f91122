"""Real mitmweb, in headless Chromium."""

import os
import shutil
import threading

import httpx
import pytest
from mitmproxy import ctx
from playwright.sync_api import expect, sync_playwright

from testkit import rig
from toolmend.proxy.ui import web
from toolmend.samples.events import calls, chunk, fragment, header
from toolmend.samples.field_reports import OBJECT_ARGUMENTS
from toolmend.samples.sample import DONE, to_stream

PASSWORD = "test-password"
HOSTILE = "<script>document.title='pwned'</script><img src=x onerror=\"document.title='pwned'\">\x1b[31m"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

expect.set_options(timeout=rig.PATIENCE * 1000)


@pytest.fixture(scope="module")
def mitmweb(upstream, tmp_path_factory):
    port = rig.free_port()
    options = ["--no-web-open-browser", "--web-port", str(port), "--set", f"web_password={PASSWORD}"]
    with rig.start(tmp_path_factory.mktemp("mitmweb"), upstream, *options, program="mitmweb") as proxy:
        rig.wait_until(lambda: rig.is_listening(port))
        proxy.web = f"http://127.0.0.1:{port}"
        yield proxy


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium and not os.environ.get("CI"):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser, mitmweb):
    with browser.new_context(viewport={"width": 1400, "height": 1000}) as context:
        page = context.new_page()
        page.goto(f"{mitmweb.web}/?token={PASSWORD}")
        yield page


@pytest.fixture
def api(mitmweb):
    with httpx.Client(base_url=mitmweb.web, headers={"Authorization": f"Bearer {PASSWORD}"}, trust_env=False) as client:
        token = "0" * 32  # Tornado only checks that the cookie and the header agree.
        client.headers.update({"X-XSRFToken": token, "Cookie": f"_mitmproxy_xsrf={token}; _xsrf={token}"})
        yield client


def ask(mitmweb, upstream, body):
    upstream.answer(body)
    with mitmweb.next_flow() as flows:
        mitmweb.post().read()
    return flows[0]


def open_response(page, mitmweb, flow_id):
    page.goto("about:blank")  # An open page ignores the address of a flow that it has not heard of yet.
    page.goto(f"{mitmweb.web}/#/flows/{flow_id}/response")
    return page.locator(".contentview")


def test_the_row_has_a_marker_and_a_comment_and_the_diff_is_the_first_view(page, mitmweb, upstream):
    flow = ask(mitmweb, upstream, OBJECT_ARGUMENTS.body)
    view = open_response(page, mitmweb, flow.id)
    expect(view).to_contain_text("toolmend: upstream, repaired")
    expect(view).to_contain_text("🟩 + delta.tool_calls[0].index: 0")
    expect(view).to_contain_text(f"{mitmweb.web}/toolmend/{flow.id[:8]}")
    expect(page.locator("tr.selected")).to_contain_text("🔧")
    expect(page.locator("tr.selected .col-comment")).to_contain_text("arguments-object")


def test_the_other_views(api, mitmweb, upstream):
    flow = ask(mitmweb, upstream, OBJECT_ARGUMENTS.body)
    raw, whole = (
        api.get(f"/flows/{flow.id}/response/content/toolmend {name}.json").json()["text"]
        for name in ("upstream", "reply")
    )
    assert raw.replace("\n", "") == OBJECT_ARGUMENTS.body.decode().replace("\n", "")
    assert "From the upstream" in whole and "To the client" in whole


def test_hostile_text_stays_text_in_the_view_the_pages_and_the_log(page, mitmweb, upstream):
    flow = ask(mitmweb, upstream, to_stream([chunk({"content": HOSTILE}), {"error": HOSTILE}]))
    expect(open_response(page, mitmweb, flow.id)).to_contain_text("<script>document.title")
    page.goto(f"{mitmweb.web}/toolmend")
    page.get_by_role("link", name="upstream, not repaired").first.click()
    expect(page.locator("body")).to_contain_text(HOSTILE.replace("\x1b", "\\x1b"))
    assert page.title() == "toolmend" and page.locator("main script, img").count() == 0
    assert "\x1b[31m" not in mitmweb.log


def test_the_pages_need_the_login_and_are_not_on_the_proxys_port(browser, mitmweb, upstream):
    flow = ask(mitmweb, upstream, OBJECT_ARGUMENTS.body)
    with browser.new_context() as stranger:
        for path in ("/toolmend", f"/toolmend/{flow.id}"):
            assert stranger.request.get(mitmweb.web + path).status == 403
            upstream.script = lambda wire: wire.sized(b"the upstream's")
            assert stranger.request.get(mitmweb.url + path).text() == "the upstream's"


def test_the_view_follows_a_running_stream_and_outlasts_its_death(page, api, mitmweb, upstream):
    steps = [threading.Event(), threading.Event()]

    def script(wire):
        wire.start()
        for step, events in zip(
            steps,
            ([chunk({"content": f"Your key is {rig.KEY}."}), calls(header('{"command":'))], [calls(fragment('"held'))]),
            strict=True,
        ):
            wire.chunks(to_stream(events))
            step.wait(rig.PATIENCE)
        wire.hang_up()

    upstream.script = script
    with mitmweb.next_flow(), mitmweb.post():
        view = open_response(page, mitmweb, api.get("/flows").json()[-1]["id"])
        expect(view).to_contain_text("still arriving")
        expect(view).to_contain_text("Your key is toolmend-masked-")
        assert rig.KEY.encode() not in api.get("/flows/dump").content
        steps[0].set()
        expect(view).to_contain_text('{"command":"held')
        steps[1].set()
        expect(view).to_contain_text("connection-broken")


def test_replay_still_authenticates_and_judges_afresh(api, mitmweb, upstream):
    flow = ask(mitmweb, upstream, OBJECT_ARGUMENTS.body)
    copy = api.post(f"/flows/{flow.id}/duplicate").text
    upstream.answer(to_stream([chunk({"role": "assistant"}, "stop"), DONE]))
    for flow_id in (flow.id, flow.id, copy):
        with mitmweb.next_flow() as flows:
            api.post(f"/flows/{flow_id}/replay").raise_for_status()
        assert upstream.received[-1].headers["Authorization"] == f"Bearer {rig.KEY}"
        assert (flows[0].marked, flows[0].metadata["toolmend_verdict"]) == ("", "clean")
    assert rig.KEY.encode() not in api.get("/flows/dump").content + api.get("/flows").content


def test_options_change_only_for_later_flows_and_a_bad_value_is_refused(api, mitmweb, upstream):
    changed = threading.Event()
    upstream.script = lambda wire: (wire.start(), changed.wait(rig.PATIENCE), wire.chunks(OBJECT_ARGUMENTS.body, b""))
    running = mitmweb.post()
    api.put("/options", json={"toolmend_mode": "observe"}).raise_for_status()
    changed.set()
    assert running.read() != OBJECT_ARGUMENTS.body == mitmweb.post().read()
    api.put("/options", json={"toolmend_mode": "repair"}).raise_for_status()
    assert api.put("/options", json={"toolmend_disable": ["nonsense"]}).status_code == 400
    assert api.get("/options").json()["toolmend_disable"]["value"] == []


def test_a_command_exports_the_report(api, mitmweb, upstream, tmp_path):
    flow = ask(mitmweb, upstream, OBJECT_ARGUMENTS.body)
    api.post(
        "/commands/toolmend.export", json={"arguments": [f"@{flow.id}", str(tmp_path / "report.html")]}
    ).raise_for_status()
    assert "<h1>upstream, repaired</h1>" in (tmp_path / "report.html").read_text()


def test_only_the_pages_go_if_mitmwebs_internals_move(monkeypatch, caplog):
    monkeypatch.setattr(ctx, "options", {"web_port"}, raising=False)
    monkeypatch.setattr(ctx, "master", threading.Event(), raising=False)  # Any object with no `app`.
    (pages := web.Pages(None)).start(None)
    assert not pages.serving and "no side-by-side pages" in caplog.text

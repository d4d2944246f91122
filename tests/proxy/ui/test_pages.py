"""A flow's page."""

import json
import threading

import pytest
from mitmproxy import ctx
from playwright.sync_api import expect

from testkit import records, rig
from testkit.turns import Reply, valid
from toolmend.protocols import PROTOCOLS
from toolmend.proxy.ui.web import Pages
from toolmend.samples.events import Part, calls, chunk, header, reply
from toolmend.samples.field_reports import OBJECT_ARGUMENTS
from toolmend.samples.sample import DONE, request_for, to_stream

LEAK = Part(["I will list it.\n", "<tool_call>bash<arg_key>", "command</arg_key><arg_value>ls</arg_value></tool_call>"])
FILE = "".join(f"line {number} of a long file, " for number in range(8000))

each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


def show(page, flow_id):
    page.goto(f"/toolmend/{flow_id[:8]}")
    return page.locator("main")


def texts(page, selector):
    return page.locator(selector).all_inner_texts()


def saved_by(page, link):
    with page.expect_download() as download:
        page.get_by_role("link", name=link, exact=True).click()
    return download.value.path().read_bytes()


@each_protocol
def test_the_page_exports_its_own_flow(page, mitmweb, protocol):
    mitmweb.ask(OBJECT_ARGUMENTS)
    show(page, mitmweb.play(protocol, valid(protocol, LEAK)))
    bug_report = saved_by(page, "Markdown").decode()
    assert "markup-arg-key-value" in bug_report and f"· {protocol}\n" in bug_report
    assert json.loads(saved_by(page, "JSON"))[0]["client"]["calls"][0]["name"] == "bash"
    assert b"<h1>upstream, repaired</h1>" in saved_by(page, "HTML")
    assert saved_by(page, "from the upstream") == valid(protocol, LEAK).body
    page.get_by_role("button", name="Copy the bug report").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == bug_report


def test_it_links_each_rule_to_its_events_and_back_to_its_flow(page, mitmweb):
    show(page, mitmweb.play("chat", valid("chat", Part(["Word. "] * 30), LEAK)))
    page.locator(".chips").get_by_text("markup-arg-key-value").click()
    page.locator(".rule:target .links a").first.click()
    expect(page.locator(".event:target")).to_contain_text("<tool_call>bash")
    page.get_by_role("link", name="This flow in mitmweb").click()
    expect(page.locator("tr.selected")).to_contain_text("markup-arg-key-value")


@each_protocol
@pytest.mark.parametrize("width", [1280, 375])
def test_a_change_in_the_middle_of_a_long_write_is_on_the_first_screen(browser, mitmweb, protocol, width):
    arguments = f'{{"path":"{FILE[:100_000]}","mode":"420","content":"{FILE}"}}'
    pieces = [arguments[at : at + 5000] for at in range(0, len(arguments), 5000)]
    flow_id = mitmweb.play(protocol, valid(protocol, Part(pieces, "write_file")))
    with mitmweb.signed_in(browser, width) as page:
        main = show(page, flow_id)
        assert (texts(page, ".changed del"), texts(page, ".changed ins")) == (['"420"'], ["420"])
        expect(page.locator(".changed del")).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert "line 7000 of" not in main.inner_text()
        page.locator(".changed .added .fold > summary").last.click()
        assert "line 7000 of" in main.inner_text()


def test_the_last_of_many_calls_and_of_many_events_is_shown(page, mitmweb):
    entries = [header(f'{{"command":"echo {n}"}}', index=n, id=f"call_{n}") for n in range(59)]
    entries.append(header('{"command":"ls","timeout":"5"}', index=59, id="call_59"))
    events = [chunk({"role": "assistant"}), calls(*entries), chunk(finish="tool_calls")]
    plain = Reply(json.dumps(PROTOCOLS["chat"].assemble(events)).encode())
    show(page, mitmweb.play("chat", plain, request=request_for("chat") | {"stream": False}))
    assert texts(page, ".changed .label") == ["call 59"]
    assert texts(page, ".events .differs .label") == ["message.tool_calls[59].function.arguments"]

    crowded = chunk({"role": "assistant", "content": "Many.", "tool_calls": entries[:30]})
    show(page, mitmweb.play("chat", Reply(to_stream([crowded, chunk(finish="tool_calls"), DONE]))))
    expect(page.locator(".events .added").filter(has_text="echo 29")).to_be_visible()


def test_events_are_in_the_clients_order_and_only_changes_are_marked(page, mitmweb):
    show(page, mitmweb.play("messages", valid("messages", LEAK)))
    added = texts(page, ".events .added")
    assert [json.loads(text)["type"] for text in added[:3]] == [
        f"content_block_{s}" for s in ("start", "delta", "stop")
    ]
    assert added[3:] == ['"tool_use"']

    scrambled = dict(reversed(header('{"command":"ls"}', type=None).items()))
    events = [chunk({"role": "assistant"}), calls(scrambled), chunk(finish="tool_calls"), DONE]
    show(page, mitmweb.play("chat", Reply(to_stream(events))))
    assert texts(page, ".events .differs .label") == ["delta.tool_calls[0].type"]
    page.get_by_text("1 event unchanged").click()
    expect(page.locator(".events")).to_contain_text('"role":"assistant"')


@pytest.mark.parametrize(("status", "verdict"), [(401, "request, refused"), (502, "upstream, not repaired")])
def test_an_error_that_is_no_json_is_shown_and_a_bad_key_is_not_the_upstreams_fault(page, mitmweb, status, verdict):
    main = show(page, mitmweb.play("chat", Reply(b"<html>Not today</html>", status)))
    expect(page.locator("h1")).to_have_text(verdict)
    expect(main).to_contain_text("<html>Not today</html>")


def test_our_own_renumbering_is_not_the_upstreams_fault(page, mitmweb):
    show(page, mitmweb.play("responses", valid("responses", Part(LEAK.pieces, is_reasoning=True))))
    assert texts(page, ".chips a:not(.note)") == ["markup-arg-key-value"]


@each_protocol
def test_a_running_reply_has_no_verdict_and_its_page_follows_it(page, mitmweb, protocol):
    events = reply(protocol, [records.SAID, records.LS])
    held = 1 + next(number for number, event in enumerate(events) if "ls -la" in str(event))
    with mitmweb.paused(protocol, to_stream(events[:held]), to_stream(events[held:])) as (flow_id, _):
        main = show(page, flow_id)
        expect(page.locator("h1")).to_have_text("still arriving")
        expect(main).to_contain_text("call 0 (held, not sent yet)")
        assert page.locator(".removed, .added").count() == 0
    expect(page.locator("h1")).to_have_text("clean")


def test_nor_has_one_that_the_client_abandoned(page, mitmweb):
    with mitmweb.paused("chat", to_stream(reply("chat", [records.SAID, records.LS])[:-3])) as (flow_id, response):
        response.read1()
        response.close()
        rig.wait_until(lambda: mitmweb.flow(flow_id).get("error"))
    show(page, flow_id)
    expect(page.locator("h1")).to_have_text("abandoned by the client")
    assert page.locator(".removed, .added").count() == 0


def test_observing_shows_no_repair_and_no_hold_as_made(page, mitmweb):
    events = reply("chat", [LEAK])
    with (
        mitmweb.option("toolmend_mode", "observe"),
        mitmweb.paused("chat", to_stream(events[:3]), to_stream(events[3:])) as (flow_id, _),
    ):
        expect(show(page, flow_id)).to_contain_text("would be held")
    expect(page.locator("h1")).to_have_text("upstream, not repaired")
    assert texts(page, ".changed .titles > div") == ["From the upstream", "A repair would send"]
    assert "held text" not in page.locator("header").inner_text()
    assert saved_by(page, "to the client") == to_stream(events)


@each_protocol
def test_a_second_try_shows_its_note_and_its_cost(page, mitmweb, protocol):
    show(page, mitmweb.play(protocol, valid(protocol, records.SAID, records.CUT), valid(protocol, records.LS)))
    expect(page.locator("h1")).to_have_text("upstream, repaired")
    first, second = texts(page, ".try")
    assert "Try 1: failed" in first and "rm -r ou" in first
    for part in ("Try 2: continued the client's reply", "30 tokens in and 12 out", "nothing ran", "ls -la"):
        assert part in second


def test_a_repaired_request_shows_the_refusal_and_the_path_but_exports_no_prompt(page, mitmweb):
    replies = records.MISPLACED_REFUSAL, valid("chat", records.LS)
    for tries in (replies, replies[1:]):  # The second time, the fix is known.
        main = show(page, mitmweb.play("chat", *tries, request=records.MISPLACED_REQUEST))
        expect(page.locator("h1")).to_have_text("request, repaired")
        assert ("must be at the beginning" in main.inner_text()) == (len(tries) == 2)
        assert texts(page, ".try .differs .label") == ["messages[1].role"]
        assert not any(b"tangerine" in saved_by(page, name) for name in ("Markdown", "HTML", "JSON"))


def test_signed_out_a_page_asks_for_the_password_and_then_opens(browser, mitmweb):
    flow_id = mitmweb.ask(OBJECT_ARGUMENTS)
    with browser.new_context(base_url=mitmweb.address) as stranger:
        paths = ("", f"/{flow_id}", f"/{flow_id}.md", f"/{flow_id}/client.txt")
        for path in (*(f"/toolmend{path}" for path in paths), f"/flows/{flow_id}/response/content/auto.json"):
            refused = stranger.request.get(path)
            assert refused.status == 403 and "bash" not in refused.text()
        page = stranger.new_page()
        page.goto(f"/toolmend/{flow_id}")
        for password, heading in (("wrong", "403 Invalid Password"), (mitmweb.password, "upstream, repaired")):
            page.locator("input[type=password]").fill(password)
            page.keyboard.press("Enter")
            expect(page.locator("h1")).to_have_text(heading)


def test_the_pages_are_not_on_the_proxys_port(page, mitmweb):
    mitmweb.upstream.script = lambda wire: wire.sized(b"the upstream's")
    assert page.request.get(f"{mitmweb.proxy.url}/toolmend").text() == "the upstream's"


def test_only_the_pages_go_if_mitmwebs_internals_move(monkeypatch, caplog):
    monkeypatch.setattr(ctx, "options", {"web_port"}, raising=False)
    monkeypatch.setattr(ctx, "master", threading.Event(), raising=False)  # Any object with no `app`.
    (pages := Pages(None)).start(None)
    assert not pages.serving and "no side-by-side pages" in caplog.text

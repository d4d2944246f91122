"""The overview, and the list under it."""

import re

import pytest
from playwright.sync_api import expect

from testkit import records, rig, web
from testkit.turns import valid
from toolmend.samples.events import Part
from toolmend.samples.sample import request_for

RETYPED = Part(['{"command":"ls","timeout":"30"}'], "bash")


@pytest.fixture(scope="module", autouse=True)
def turns(mitmweb):
    def play(model, protocol, *replies):
        mitmweb.play(protocol, *replies, request=request_for(protocol) | {"model": model})

    play("broken", "messages", valid("messages", records.CUT))
    play("sloppy", "chat", valid("chat", records.CUT), valid("chat", records.LS))
    for protocol in ("chat", "responses", "ollama"):
        play("sloppy", protocol, valid(protocol, RETYPED))
        play("sound", protocol, valid(protocol, records.LS))


def cells(page, table):
    return [row.split() for row in page.locator(f"{table} tbody tr").all_inner_texts()]


def verdicts(page):
    return page.locator(".turns .badge")


@pytest.mark.parametrize("width", [1280, 375])
def test_it_opens_with_the_worst_model_and_rule_and_what_second_tries_cost(browser, mitmweb, width):
    with mitmweb.signed_in(browser, width) as page:
        page.goto("/toolmend")
        assert [(row[0], *row[-3:]) for row in cells(page, "#by-model")] == [
            ("broken", "1", "1", "–"),
            ("sloppy", "4", "–", "4"),
            ("sound", "3", "–", "–"),
        ]
        assert cells(page, "#by-rule") == [["truncated-call", "2", "1", "1"], ["arguments-schema-type", "3", "–", "3"]]
        expect(page.locator("#second-tries")).to_contain_text(
            "2 second tries cured 1 turn, for 60 tokens in and 24 out"
        )
        expect(page.locator("#by-model .bar").first).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_the_list_filters_and_sorts(page):
    page.goto("/toolmend")
    page.locator("#by-rule").get_by_text("truncated-call").click()
    expect(verdicts(page)).to_have_text(["upstream, repaired", "upstream, not repaired"])
    page.get_by_label("order").select_option("worst")
    expect(verdicts(page)).to_have_text(["upstream, not repaired", "upstream, repaired"])
    page.get_by_text("Clear the filters").click()
    page.get_by_label("Search").fill("SOUND bash")
    page.keyboard.press("Enter")
    expect(verdicts(page)).to_have_text(["clean"] * 3)
    page.goto("/toolmend?limit=2&verdict=any+fault")
    page.get_by_text("Show more").click()
    expect(verdicts(page)).to_have_count(5)


def test_a_running_flow_comes_and_ends_with_no_reload(page, mitmweb):
    page.goto("/toolmend")
    body = valid("chat", records.LS).body
    with mitmweb.paused("chat", body[:500], body[500:]) as (flow_id, _):
        expect(verdicts(page).first).to_have_text("still arriving")
    expect(verdicts(page).first).to_have_text("clean")
    mitmweb.api.delete(f"/flows/{flow_id}")
    expect(verdicts(page)).to_have_count(8)


def test_a_gateways_two_flows_are_one_row_whose_page_has_three_sides(browser, upstream, tmp_path):
    with (
        web.start(tmp_path, upstream, "-r", rig.ROOT / "flows/gateway.flows") as mitmweb,
        mitmweb.signed_in(browser) as page,
    ):
        rig.wait_until(lambda: len(mitmweb.flows()) == 2)
        page.goto("/toolmend")
        expect(page.locator(".turns li")).to_have_text([re.compile("gateway at fault")])
        page.locator(".turns a").click()
        titles = ["From the provider", "From the gateway", "To the client"]
        expect(page.locator(".changed .titles > div")).to_have_text(titles)
        rows = page.locator(".changed .differs")
        expect(rows.nth(0).locator(".cell")).to_have_text(
            ['bash {"command":"rm -r out/tmp"}', *['bash {"command":"rm -r out"}'] * 2]
        )
        expect(rows.nth(1).locator(".cell")).to_have_text(["git_status {}", "", ""])

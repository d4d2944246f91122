"""The commands, typed into mitmweb's command bar."""

import re

import pytest
from playwright.sync_api import expect

from testkit import rig
from testkit.web import open_response
from toolmend.samples.field_reports import FIELD_REPORTS


@pytest.fixture(scope="module")
def flow_ids(mitmweb):
    return [mitmweb.ask(sample) for sample in FIELD_REPORTS]


def run(page, line):
    if not page.get_by_placeholder("Enter command").is_visible():
        page.get_by_text("Options", exact=True).first.click()
        page.get_by_label("Display Command Bar").check()
    with page.expect_response("**/commands/toolmend.*"):
        page.get_by_placeholder("Enter command").fill(line)
        page.keyboard.press("Enter")


def test_the_command_in_a_view_exports_that_flow(page, flow_ids, tmp_path):
    view = open_response(page, flow_ids[2])
    expect(view).to_contain_text("toolmend.export")
    run(page, re.search(r"toolmend\.export \w+ ", view.inner_text())[0] + str(tmp_path / "report.md"))
    written = (tmp_path / "report.md").read_text()
    assert [f"· {sample.request['model']} ·" in written for sample in FIELD_REPORTS] == [False, False, True]


@pytest.mark.parametrize("command", ["toolmend.export @focus {}", "toolmend.open @focus"])
def test_focus_is_refused_because_it_is_not_the_selection(page, flow_ids, tmp_path, command):
    open_response(page, flow_ids[2])
    run(page, command.format(tmp_path / "report.md"))
    expect(page.locator(".command-result")).to_contain_text("which flow is selected")
    assert not (tmp_path / "report.md").exists()


def test_many_flows_are_exported_under_their_overview_also_while_one_streams(page, mitmweb, flow_ids, tmp_path):
    with mitmweb.paused("chat", b": waiting\n\n"):
        run(page, f"toolmend.export @marked {tmp_path / 'report.html'}")
        rig.wait_until(lambda: f"wrote {tmp_path}" in mitmweb.proxy.log)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".tiles")).to_contain_text("3 cured")
    page.locator(".turns a").last.click()
    expect(page.locator("article").last).to_be_in_viewport()
    assert page.locator("script").count() == 0

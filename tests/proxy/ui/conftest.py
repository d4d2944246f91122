"""A real mitmweb for each module, in headless Chromium."""

import os

import pytest
from playwright.sync_api import expect

from testkit import rig, web

expect.set_options(timeout=rig.PATIENCE * 1000)


@pytest.fixture(scope="module")
def mitmweb(upstream, tmp_path_factory):
    with web.start(tmp_path_factory.mktemp("mitmweb"), upstream) as running:
        yield running
    assert "Traceback" not in running.proxy.log


@pytest.fixture(scope="module")
def browser():
    if not web.CHROMIUM and not os.environ.get("CI"):
        pytest.skip("Chromium is not on PATH")
    with web.chromium() as running:
        yield running


@pytest.fixture
def page(browser, mitmweb):
    with mitmweb.signed_in(browser) as signed_in:
        yield signed_in

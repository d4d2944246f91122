"""A real mitmweb in front of a stand-in upstream, and headless Chromium to look at it with."""

import contextlib
import http.client
import shutil
import threading
from itertools import chain, repeat

from playwright.sync_api import sync_playwright

from testkit import rig
from testkit.turns import Reply
from toolmend.samples.sample import request_for

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_BROKEN = (OSError, http.client.HTTPException)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)


@contextlib.contextmanager
def start(folder, upstream, *options):
    with rig.start_web(folder, upstream, *options) as proxy:
        yield Mitmweb(proxy, upstream)


class Mitmweb:
    def __init__(self, proxy, upstream):
        self.proxy, self.upstream, self.api = proxy, upstream, proxy.api
        self.address = str(self.api.base_url).rstrip("/")
        self.password = self.api.headers["Authorization"].split()[1]

    def ask(self, sample):
        """Send a sample through. Returns its flow's id."""
        return self.play(sample.protocol, Reply(sample.body), request=sample.request)

    def play(self, protocol, *replies, request=None):
        """One request, to which the upstream gives these replies in turn, and then the last again."""
        self.answer(*replies)
        with self.proxy.next_flow() as flows, contextlib.suppress(*_BROKEN):
            self.proxy.post(request, protocol).read()
        return flows[0].id

    def answer(self, *replies):
        waiting = chain(replies, repeat(replies[-1]))

        def script(wire):
            if (reply := next(waiting)).status == 200:
                wire.stream(reply.body, headers={"Content-Type": _content_type(wire.received)})
            else:
                wire.sized(reply.body, {"Content-Type": "application/json"}, reply.status)

        self.upstream.script = script

    @contextlib.contextmanager
    def paused(self, protocol, early, late=b""):
        """Yields the id of a flow whose upstream has sent `early`, and the client's response. `late` follows."""
        resumed = threading.Event()

        def script(wire):
            wire.start({"Content-Type": _content_type(wire.received)})
            wire.chunks(early)
            resumed.wait(rig.PATIENCE)
            wire.chunks(*filter(None, [late]), b"")

        self.upstream.script = script
        with self.proxy.next_flow(), self.proxy.post(request_for(protocol), protocol) as response:
            try:
                yield self.flows()[-1]["id"], response
            finally:
                resumed.set()
            with contextlib.suppress(*_BROKEN):
                response.read()

    def flows(self):
        return self.api.get("/flows").json()

    def flow(self, flow_id):
        return next(flow for flow in self.flows() if flow["id"] == flow_id)

    def view(self, flow_id, name="toolmend diff"):
        return self.api.get(f"/flows/{flow_id}/response/content/{name}.json").json()["text"]

    @contextlib.contextmanager
    def option(self, name, value):
        usual = self.api.get("/options").json()[name]["value"]
        self.api.put("/options", json={name: value})
        try:
            yield
        finally:
            self.api.put("/options", json={name: usual})

    @contextlib.contextmanager
    def signed_in(self, browser, width=1280, height=800):
        size, permissions = {"width": width, "height": height}, ["clipboard-read", "clipboard-write"]
        with browser.new_context(viewport=size, base_url=self.address, permissions=permissions) as context:
            context.set_default_timeout(rig.PATIENCE * 1000)
            page = context.new_page()
            page.goto(f"/?token={self.password}")
            yield page


def open_response(page, flow_id):
    """Select a flow in mitmweb. Returns the view in its Response tab."""
    page.goto("about:blank")  # An open page ignores the address of a flow that it has not heard of yet.
    page.goto(f"/#/flows/{flow_id}/response")
    return page.locator(".contentview")


def _content_type(received):
    if not received.json.get("stream"):
        return "application/json"
    return "application/x-ndjson" if received.path == "/api/chat" else "text/event-stream"

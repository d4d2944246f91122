"""A real mitmweb, and headless Chromium to look at it with."""

import contextlib
import shutil

import httpx
from playwright.sync_api import sync_playwright

from testkit import rig
from toolmend.samples.sample import Sample

PASSWORD = "test-password"
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)


@contextlib.contextmanager
def mitmweb(folder, upstream, *options):
    port = rig.free_port()
    options = ["--no-web-open-browser", "--web-port", str(port), "--set", f"web_password={PASSWORD}", *options]
    token = "0" * 32  # Tornado only checks that the cookie and the header agree.
    headers = {"Authorization": f"Bearer {PASSWORD}", "X-XSRFToken": token, "Cookie": f"_mitmproxy_xsrf={token}"}
    address = f"http://127.0.0.1:{port}"
    with (
        rig.start(folder, upstream, *options, program="mitmweb") as proxy,
        httpx.Client(base_url=address, headers=headers, timeout=rig.PATIENCE, trust_env=False) as api,
    ):
        rig.wait_until(lambda: rig.is_listening(port))
        yield Mitmweb(proxy, upstream, address, api)


class Mitmweb:
    def __init__(self, proxy, upstream, address, api):
        self.proxy, self.upstream, self.address, self.api = proxy, upstream, address, api

    def ask(self, sample: Sample, *later_answers):
        """Send a sample through, and return its flow's id. An answer is a stream's bytes, or a status and a body."""
        return self.converse(sample.request, sample.protocol, sample.body, *later_answers)

    def converse(self, request, protocol, *answers):
        """The upstream gives the answers in turn, and then the last again."""
        waiting = list(answers)

        def script(wire):
            answer = waiting.pop(0) if waiting[1:] else waiting[0]
            if isinstance(answer, bytes):
                wire.stream(answer)
            else:
                wire.sized(answer[1], {"Content-Type": "application/json"}, answer[0])

        self.upstream.script = script
        with contextlib.suppress(OSError, rig.http.client.HTTPException):  # Some endings break the connection.
            self.proxy.post(request, protocol).read()
        return self.wait_for_end(self.flows()[-1]["id"])

    def wait_for_end(self, flow_id):
        rig.wait_until(lambda: f'class="ARRIVING"><a href="/toolmend/{flow_id}' not in self.api.get("/toolmend").text)
        return flow_id

    def flows(self):
        return self.api.get("/flows").json()

    def flow(self, flow_id):
        return next(flow for flow in self.flows() if flow["id"] == flow_id)

    def view(self, flow_id, name="toolmend diff"):
        return self.api.get(f"/flows/{flow_id}/response/content/{name}.json").json()["text"]

    @contextlib.contextmanager
    def signed_in(self, browser, width=1280, height=900, **options):
        with browser.new_context(
            viewport={"width": width, "height": height}, base_url=self.address, **options
        ) as context:
            page = context.new_page()
            page.goto(f"/?token={PASSWORD}")
            yield page


def open_response(page, flow_id):
    """Select a flow in mitmweb, and return its Response tab's view."""
    page.goto("about:blank")  # An open page ignores the address of a flow that it has not heard of yet.
    page.goto(f"/#/flows/{flow_id}/response")
    return page.locator(".contentview")

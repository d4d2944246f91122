"""No key reaches a file or the screen, and both peers still get the real bytes."""

import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from mitmproxy import http
from mitmproxy.io import FlowWriter
from mitmproxy.net import encoding
from mitmproxy.test import tflow

from testkit import rig
from testkit.rig import JSON, KEY
from toolmend.cli import main
from toolmend.proxy import keys
from toolmend.samples.field_reports import OBJECT_ARGUMENTS
from toolmend.samples.sample import request_for

BEARER = f"Bearer {KEY}"
ECHO = json.dumps({"error": {"message": f"Incorrect API key provided: {KEY}"}}).encode()
GZIPPED_ECHO = gzip.compress(ECHO, 1)
GZIPPED = JSON | {"Content-Encoding": "gzip", "Set-Cookie": "id=c00kie"}


def request_with(path="/", **headers):
    return http.Request.make("POST", f"http://upstream.test{path}", b"{}", headers)


@pytest.mark.parametrize(
    "name", ["authorization", "x-api-key", "x-portkey-virtual-key", "modal-secret", "x-token", "cookie"]
)
def test_what_is_masked_also_tells_users_apart(name):
    for make in (lambda value: request_with(**{name: value}), lambda value: request_with(f"/?{name}={value}")):
        one, other = (make(value) for value in ("first", "second"))
        assert keys.credential_of(one) == keys.credential_of(make("first")) != keys.credential_of(other)
        keys.conceal(tflow.tflow(req=one))
        assert "first" not in f"{one.path} {one.headers}"


def test_a_value_that_is_new_with_each_request_is_no_secret():
    one, other = (request_with(**{"idempotency-key": value, "authorization": BEARER}) for value in "12")
    assert keys.credential_of(one) == keys.credential_of(other)


@pytest.mark.parametrize("compression", ["identity", "gzip", "deflate", "br", "zstd"])
@pytest.mark.parametrize("echo", [b"ab/cd+0123456789ef", b"ab%2Fcd%2B0123456789ef", rb"ab\/cd+0123456789ef"])
def test_an_echo_is_masked_in_any_spelling_and_comes_back_exactly(compression, echo):
    flow = tflow.tflow(req=request_with("/?key=ab%2Fcd%2B0123456789ef"), resp=True)
    flow.response.headers["content-encoding"] = compression
    flow.response.content = b"Bad key " + echo
    before = flow.response.get_state()
    keys.conceal(flow)
    assert encoding.decode(flow.response.raw_content, compression).startswith(b"Bad key toolmend-masked-")
    keys.reveal_response(flow)
    assert flow.response.get_state() == before


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/models"])
def test_a_gzipped_echo_reaches_only_the_client(upstream, tmp_path, capsys, path):
    har = tmp_path / "out.har"
    upstream.script = lambda wire: wire.sized(GZIPPED_ECHO, GZIPPED, 401)
    with rig.start(tmp_path, upstream, "--set", f"hardump={har}") as proxy:
        response = proxy.post(path=path)
        assert (response.read(), response.getheader("Set-Cookie")) == (GZIPPED_ECHO, "id=c00kie")
    for file in (har, proxy.flow_file):
        main(["check", str(file), "--markdown"])
    assert "provided: toolmend-masked-" in har.read_text() and b"toolmend-masked-" in proxy.flows()[0].response.content
    assert not any(secret in har.read_text() + capsys.readouterr().out for secret in (KEY, "c00kie"))


def test_check_masks_the_echo_in_a_file_that_was_saved_without_the_addon(tmp_path, capsys):
    flow = tflow.tflow(req=request_with("/v1/chat/completions", authorization=BEARER))
    flow.request.text = json.dumps(request_for("chat"))
    flow.response = http.Response.make(401, ECHO, GZIPPED)
    with (tmp_path / "bare.flows").open("wb") as file:
        FlowWriter(file).add(flow)
    main(["check", str(tmp_path / "bare.flows"), "--markdown"])
    assert "provided: toolmend-masked-" in capsys.readouterr().out


@pytest.fixture(scope="module")
def web(upstream, tmp_path_factory):
    with rig.start_web(tmp_path_factory.mktemp("web"), upstream) as proxy:
        yield proxy
    assert "has crashed" not in proxy.log and "Addon error" not in proxy.log


def everything_written(web, flow_id):
    """What is on the screen, and in each kind of file."""
    for command, words in (("save.har", []), ("export.file", ["curl"]), ("export.file", ["raw"])):
        path = web.folder / f"written-{command}-{''.join(words)}"
        result = web.api.post(f"/commands/{command}", json={"arguments": [*words, f"@{flow_id}", str(path)]}).json()
        assert "error" not in result, result
    files = [path.read_bytes() for path in web.folder.glob("written-*")]
    return b"".join([*files, web.api.get("/flows").content, web.api.get("/flows/dump").content])


def intercepted(web):
    return rig.wait_until(lambda: [flow["id"] for flow in web.api.get("/flows").json() if flow["intercepted"]])[0]


@pytest.fixture
def intercept(web):
    yield lambda expression: web.api.put("/options", json={"intercept": expression})
    web.api.put("/options", json={"intercept": None})


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/embeddings"])
def test_a_request_that_waits_for_its_reply_shows_no_key(web, upstream, path):
    asked, looked = threading.Event(), threading.Event()
    upstream.script = lambda wire: (asked.set(), looked.wait(rig.PATIENCE), wire.sized(b"{}", JSON))
    request = request_for("chat", prompt=f"My key is {KEY}")
    waiting = ThreadPoolExecutor(1).submit(web.post, request, path=f"{path}?token=in-the-query")
    assert asked.wait(rig.PATIENCE)
    written = everything_written(web, web.api.get("/flows").json()[-1]["id"])
    looked.set()
    waiting.result().read()
    assert KEY.encode() not in written and b"in-the-query" not in written and b"toolmend-masked-" in written
    received = upstream.received[-1]
    assert (received.headers["Authorization"], received.json) == (BEARER, request)
    assert received.path == f"{path}?token=in-the-query"


@pytest.mark.parametrize("revert", [False, True])
def test_intercept_edit_revert_and_resume_send_the_real_key(web, upstream, intercept, revert):
    upstream.answer(OBJECT_ARGUMENTS.body)
    intercept("~q")
    waiting = ThreadPoolExecutor(1).submit(web.post)
    flow_id, edited = intercepted(web), request_for("chat", prompt="Edited.")
    web.api.put(f"/flows/{flow_id}", json={"request": {"content": json.dumps(edited)}})
    assert KEY.encode() not in everything_written(web, flow_id)
    if revert:
        web.api.post(f"/flows/{flow_id}/revert")
    web.api.post(f"/flows/{flow_id}/resume")
    assert b'"index":0' in waiting.result().read()
    assert upstream.received[-1].headers["Authorization"] == BEARER
    assert upstream.received[-1].json == (request_for("chat") if revert else edited)


def test_an_intercepted_reply_shows_no_key_and_arrives_as_it_came(web, upstream, intercept):
    upstream.script = lambda wire: wire.sized(GZIPPED_ECHO, GZIPPED, 401)
    intercept("~s")
    waiting = ThreadPoolExecutor(1).submit(web.post)
    written = everything_written(web, flow_id := intercepted(web))
    web.api.post(f"/flows/{flow_id}/resume")
    assert (waiting.result().read(), waiting.result().getheader("Set-Cookie")) == (GZIPPED_ECHO, "id=c00kie")
    written += everything_written(web, flow_id)
    assert KEY.encode() not in written and b"c00kie" not in written


def test_replay_sends_a_key_only_to_the_server_that_has_had_it(web, upstream):
    upstream.answer(OBJECT_ARGUMENTS.body)
    with web.next_flow() as flows:
        web.post().read()
    with rig.Server() as other, web.next_flow():
        other.answer(OBJECT_ARGUMENTS.body)
        web.api.put(f"/flows/{flows[0].id}", json={"request": {"port": other.server_address[1]}})
        web.api.post(f"/flows/{flows[0].id}/replay")
        assert "Authorization" not in rig.wait_until(lambda: other.received)[0].headers


def test_replay_of_a_reopened_flow_sends_no_mask_and_says_how_to_supply_a_key(upstream, tmp_path):
    upstream.answer(OBJECT_ARGUMENTS.body)
    with rig.start(tmp_path, upstream) as proxy:
        proxy.post(path="/v1/chat/completions?key=secret&api-version=1").read()
    upstream.script = lambda wire: wire.sized(b'{"error":"no key"}', JSON, 401)
    done = rig.run_once(tmp_path, "-C", proxy.flow_file, "-w", tmp_path / "again")
    assert "masked" not in str(upstream.received[-1].headers)
    assert upstream.received[-1].path == "/v1/chat/completions?api-version=1"
    assert "without Authorization and key" in done.stdout and "--modify-headers" in done.stdout
    assert rig.read_flows(tmp_path / "again")[0].metadata["toolmend_verdict"] == "request, refused"


def test_other_addons_see_real_values(upstream, tmp_path):
    script = tmp_path / "script" / "copy_key.py"
    script.parent.mkdir()
    script.write_text('def request(flow): flow.request.headers["x-seen"] = flow.request.headers["authorization"][::-1]')
    upstream.answer(OBJECT_ARGUMENTS.body, headers=rig.SSE | {"Set-Cookie": "id=c00kie"})
    with rig.start(tmp_path, upstream, "-s", script, "--set", "stickycookie=~all") as proxy:
        for _ in range(2):
            proxy.post().read()
    assert (upstream.received[-1].headers["X-Seen"], upstream.received[-1].headers["Cookie"]) == (
        BEARER[::-1],
        "id=c00kie",
    )

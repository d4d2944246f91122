"""Loading the addon, its options, and `toolmend serve`."""

import os
import subprocess
import sys
import threading

import pytest

from testkit import rig
from testkit.reading import read
from toolmend.proxy import launch
from toolmend.proxy.startup._toolmend_argv import name_entry_file
from toolmend.samples.field_reports import CALL_IN_REASONING, OBJECT_ARGUMENTS
from toolmend.samples.sample import to_stream

LS = [("bash", {"command": "ls -la"})]


@pytest.mark.parametrize(
    "setting",
    [
        "mode=fix",
        "calls=half",
        "disable=header-repeated",
        "filter=~~",
        "strict=maybe",
        "provider_port=x",
        "mood=observe",
    ],
)
def test_a_bad_option_stops_start_up(tmp_path, setting):
    done = rig.run_once(tmp_path, "-q", "--set", f"toolmend_{setting}")
    assert done.returncode == 1
    assert f"toolmend_{setting.partition('=')[0]}" in done.stdout + done.stderr
    assert "Traceback" not in done.stdout + done.stderr


def test_observing_changes_nothing_and_still_reports(upstream, tmp_path):
    upstream.answer(OBJECT_ARGUMENTS.body)
    with rig.start(tmp_path, upstream, "--set", "toolmend_mode=observe", script="addon/__main__.py") as proxy:
        assert proxy.post().read() == OBJECT_ARGUMENTS.body
    assert proxy.flows()[0].comment.startswith("upstream, not repaired: ")
    assert proxy.log.count("toolmend: upstream, not repaired") == 1
    assert "demo: 1 flow (1 upstream, not repaired)" in proxy.log and "1  arguments-object" in proxy.log


def test_the_filter_and_disabled_rules_leave_replies_alone(upstream, tmp_path):
    options = ["--set", "toolmend_filter=!~u /skip/", "--set", "toolmend_disable=name-mangled,markup-function-xml"]
    with rig.start(tmp_path, upstream, *options) as proxy:
        upstream.answer(OBJECT_ARGUMENTS.body)
        assert proxy.post(path="/skip/chat/completions").read() == OBJECT_ARGUMENTS.body
        assert read("chat", proxy.post().read()).runnable == LS
        upstream.answer(CALL_IN_REASONING.body)
        assert proxy.post().read() == CALL_IN_REASONING.body


def test_a_reload_mid_stream_loses_nothing(upstream, tmp_path):
    script = tmp_path / "script" / "entry.py"
    script.parent.mkdir()
    script.write_bytes(launch.SCRIPT.read_bytes())
    reloaded, (first, *rest) = threading.Event(), (to_stream([event]) for event in CALL_IN_REASONING.events)
    upstream.script = lambda wire: (
        wire.start(),
        wire.chunks(first),
        reloaded.wait(rig.PATIENCE),
        wire.chunks(*rest, b""),
    )
    with rig.start(tmp_path, upstream, script=script) as proxy:
        response = proxy.post()
        os.utime(script, (2**31, 2**31))
        rig.wait_until(lambda: proxy.log.count("Loading script") == 2)
        reloaded.set()
        assert read("chat", response.read()).runnable == read("chat", proxy.post().read()).runnable == LS
    assert [flow.marked for flow in proxy.flows()] == [":wrench:"] * 2
    assert "rror" not in proxy.log


@pytest.mark.parametrize("words", [["-s", "addon"], ["-qs", "addon/"], ["--scripts=addon"], ["-saddon"]])
def test_only_our_directory_is_rewritten(words, monkeypatch):
    monkeypatch.chdir(rig.ROOT)
    argv = ["mitmdump", *words, "-s", "tests", "-w", "addon"]
    name_entry_file(argv)
    assert argv[len(words)].endswith(os.path.normpath("addon/__main__.py"))
    assert argv[-4:] == ["-s", "tests", "-w", "addon"]


def test_the_library_does_not_import_mitmproxy():
    program = "import sys; from toolmend import Normalizer; sys.exit('mitmproxy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def serve(folder, url, *options):
    port = rig.free_port()
    return rig.Proxy(folder, [rig.BIN / "toolmend", "serve", url, "--port", str(port), *options, "--"], port)


def test_serve_prints_the_base_url_and_repairs(upstream, tmp_path):
    upstream.answer(OBJECT_ARGUMENTS.body)
    with serve(tmp_path, f"{upstream.url}/api/paas/v4/") as proxy:
        assert read("chat", proxy.post(path="/api/paas/v4/chat/completions").read()).runnable == LS
    assert f"Base URL for your client: {proxy.url}/api/paas/v4\n" in proxy.log


def test_an_upstream_that_is_down_gives_a_502(tmp_path):
    with serve(tmp_path, f"127.0.0.1:{rig.free_port()}") as proxy:
        response = proxy.post()
        assert response.status == 502 and b"Connect call failed" in response.read()


@pytest.mark.parametrize(
    ("url", "mode", "base"),
    [
        ("https://api.example.com/api/paas/v4/", "https://api.example.com:443", "/api/paas/v4"),
        ("api.example.com/v1/chat/completions", "https://api.example.com:443", "/v1"),
        ("localhost:8080", "http://localhost:8080", ""),
        ("http://[::1]:11434/v1/messages", "http://[::1]:11434", ""),
    ],
)
def test_urls_are_taken_as_users_copy_them(url, mode, base):
    upstream = launch.Upstream.parse(url)
    assert (upstream.mode(1), upstream.base_url(1)) == (f"reverse:{mode}@127.0.0.1:1", f"http://127.0.0.1:1{base}")


@pytest.mark.parametrize(
    "url", ["ftp://a", "http://", "http://a:b@c", "http://a:port", "localhost:8417", "http://0.0.0.0:8417/v1"]
)
def test_a_bad_url_or_the_proxy_itself_is_refused(url):
    with pytest.raises(launch.LaunchError):
        launch.arguments({8417: launch.Upstream.parse(url)})


def test_the_demo_shows_the_three_reports():
    done = subprocess.run([rig.BIN / "toolmend", "demo"], capture_output=True, text=True, timeout=90, check=True)
    assert done.stdout.count("upstream, repaired") == 3

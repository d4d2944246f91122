"""Loading the addon, and its options."""

import os
import subprocess
import sys
import threading

import pytest

from testkit import rig
from testkit.reading import read
from toolmend.proxy.command import mitm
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
    assert proxy.flows()[0].comment.endswith("upstream, not repaired")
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
    script.write_bytes(mitm.SCRIPT.read_bytes())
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


def test_the_demo_shows_the_three_reports():
    done = subprocess.run([rig.BIN / "toolmend", "demo"], capture_output=True, text=True, timeout=90, check=True)
    assert done.stdout.count("upstream, repaired") == 3

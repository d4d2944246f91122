"""`toolmend launch`, with short Python programs in the agent's place."""

import json
import os
import re
import signal
import stat
import subprocess
import sys
import urllib.request

import pytest

from testkit import rig
from testkit.tunnel import tunnel_to
from toolmend.samples.field_reports import OBJECT_ARGUMENTS

PRELUDE = """
import json, os, signal, sys, time, urllib.request
from toolmend.samples.sample import request_for
env = os.environ
def post(headers, query=""):
    url, body = env["OPENAI_BASE_URL"] + "/chat/completions" + query, json.dumps(request_for("chat")).encode()
    return urllib.request.urlopen(urllib.request.Request(url, body, headers)).read().decode()
def ask():
    return post({"Authorization": "Bearer " + env["OPENAI_API_KEY"]})
def ready():
    print(env["OPENAI_BASE_URL"], flush=True)
"""


def serve_models(server, listing, status=200):
    def script(wire):
        if wire.received.body:
            wire.stream(OBJECT_ARGUMENTS.body)
        else:
            wire.sized(json.dumps(listing).encode(), {}, status)

    server.received.clear()
    server.script = script


@pytest.fixture
def launch(upstream, tmp_path):
    serve_models(upstream, {"data": [{"id": "only"}]})
    processes = []

    def start(program, *options, url=upstream.url, agent=sys.executable, wrapper=(), stdin=None, **variables):
        process = subprocess.Popen(
            [*wrapper, rig.BIN / "toolmend", "launch", agent, url, *options, "--", "-c", PRELUDE + program],
            cwd=tmp_path,
            env={"HOME": str(tmp_path), "TMPDIR": str(tmp_path), "BROWSER": "true", **variables},
            stdin=stdin or subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        processes.append(process)
        return process

    yield start
    for process in processes:
        with process:
            process.kill()


def finish(process, typed=None):
    out, err = process.communicate(typed, timeout=2 * rig.PATIENCE)
    return process.returncode, out, err


def port_of(process):
    """Waits for the agent's `ready()`."""
    return int(re.search(r":(\d+)", process.stdout.readline())[1])


def test_a_turn_is_repaired_logged_in_private_and_tallied(launch, tmp_path):
    (tmp_path / "mitmproxy.py").write_text("raise SystemExit('a file of the project was imported')")
    status, out, err = finish(launch("print(input(), sys.argv[1:]); assert '\"index\":0' in ask(); sys.exit(7)"), "hi")
    assert (status, out) == (7, "hi []\n")
    assert "1 flow (1 upstream, repaired)" in err and "1  arguments-object" in err
    [log] = tmp_path.glob("toolmend-*")
    assert str(log) in err and stat.S_IMODE(log.stat().st_mode) == 0o600 and "called bash" in log.read_text()


@pytest.mark.parametrize("suffix", ["", "/v1/", "/v1/messages"])
def test_any_command_gets_the_usual_variables(launch, upstream, suffix):
    process = launch("print(json.dumps(dict(env)))", url=upstream.url + suffix, NO_PROXY="a", OPENAI_API_KEY="mine")
    status, out, err = finish(process)
    given = json.loads(out)
    assert given["OPENAI_BASE_URL"] == given["ANTHROPIC_BASE_URL"] + "/v1" == given["OLLAMA_HOST"] + "/v1"
    assert (status, given["OPENAI_MODEL"], given["NO_PROXY"]) == (0, "only", "a,127.0.0.1")
    assert given["OPENAI_API_KEY"] != "mine" and "no model request" in err


@pytest.mark.parametrize(("options", "key"), [([], "no-key"), (["--key-env", "SERVER_KEY"], rig.KEY)])
def test_the_named_key_is_the_only_secret_that_arrives(launch, upstream, options, key):
    program = """
ask()
post({"X-Api-Key": env["ANTHROPIC_API_KEY"], "Authorization": "Bearer login", "Cookie": "login"}, "?key=login&a=1")
post({"Authorization": "Bearer login", "Anthropic-Version": "1"})
post({"Authorization": "Bearer " + env["TOOLMEND_TOKEN"], "Anthropic-Version": "1"})
"""
    assert finish(launch(program, *options, url=f"{upstream.url}/v1?version=2", SERVER_KEY=rig.KEY))[0] == 0
    sent = [(each.path, each.headers["Authorization"], each.headers["X-Api-Key"]) for each in upstream.received]
    assert sent == [
        ("/v1/models?version=2", f"Bearer {key}", None),
        ("/v1/chat/completions?version=2", f"Bearer {key}", None),
        ("/v1/chat/completions?a=1&version=2", None, key),
        ("/v1/chat/completions?version=2", None, None),
        ("/v1/chat/completions?version=2", f"Bearer {key}", key),
    ]
    assert not any("login" in str(each.headers) for each in upstream.received)


@pytest.mark.parametrize(
    ("listing", "status", "message"),
    [
        ({"data": [{"id": "b\x1b[2J"}, {"id": "a"}]}, 200, "choose one with --model:\n  a\n  b\\x1b[2J\n"),
        ([{"id": "{file:notes.txt}"}], 200, "unsafe name"),
        ({"data": None}, 200, "lists no model"),
        ({"data": [1]}, 200, "not a list of models"),
        ({}, 401, "--key-env"),
        ({}, 302, "status 302"),
    ],
)
def test_without_one_model_the_agent_is_not_started(launch, upstream, tmp_path, listing, status, message):
    serve_models(upstream, listing, status)
    status, out, err = finish(launch("ready()"))
    assert (status, out, list(tmp_path.iterdir())) == (2, "", []) and message in err


def test_a_named_model_is_not_looked_up(launch, upstream):
    assert finish(launch("print(env['OPENAI_MODEL'])", "--model", "mine"))[:2] == (0, "mine\n")
    assert upstream.received == []


def test_a_missing_command_or_key_is_reported(launch):
    assert finish(launch("", agent="no-such-agent")) == (127, "", "toolmend: no-such-agent: command not found\n")
    status, _, err = finish(launch("", "--key-env", rig.KEY))
    assert status == 2 and "name of a variable" in err and rig.KEY not in err


def test_the_listing_and_the_proxy_both_follow_https_proxy(launch, tmp_path):
    with rig.Server(tls=rig.tls_context(tmp_path, "http/1.1")) as server, rig.Server() as forward:
        serve_models(server, [{"id": "only"}])
        forward.script = tunnel_to(server)
        variables = {"ALL_PROXY": forward.url.replace("//", "//a:b@"), "SSL_CERT_FILE": str(tmp_path / "upstream.pem")}
        assert finish(launch("ask()", url=f"https://127.0.0.1:{rig.free_port()}", **variables))[0] == 0
    assert [each.path for each in server.received] == ["/v1/models", "/v1/chat/completions"]
    assert [each.headers["Proxy-Authorization"] for each in forward.received] == ["Basic YTpi"] * 2


def test_a_proxy_that_cannot_start_refuses_the_agent_and_is_explained(launch):
    status, _, err = finish(launch("ask()", "--set", "toolmend_mode=fix"))
    assert status == 1 and "toolmend_mode must be repair or observe" in err


def test_the_flows_are_on_the_web_at_the_printed_url(launch):
    process = launch("ask(); ready(); input()", "--web")
    port_of(process)
    url = next(line.split()[-1] for line in process.stderr if "flows are at" in line)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url.replace("/?", "/flows?")) as page:
        assert [flow["request"]["path"] for flow in json.load(page)] == ["/v1/chat/completions"]
    assert "1 upstream, repaired" in finish(process, "\n")[2]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_goes_to_the_agent_which_can_still_use_the_proxy(launch, number):
    program = f"signal.pthread_sigmask(signal.SIG_BLOCK, [{number}]); ready(); signal.sigwait([{number}]); ask()"
    process = launch(program)
    port_of(process)
    process.send_signal(number)
    assert finish(process)[0] == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_it_dies_as_the_agent_did_and_leaves_no_proxy(launch, number):
    process = launch(f"ask(); ready(); signal.raise_signal({number})")
    port = port_of(process)
    status, _, err = finish(process)
    assert status == -number and "1 flow" in err and not rig.is_listening(port)


@pytest.mark.parametrize("before", ["pass", "ask()"], ids=["starting", "running"])
def test_a_killed_launcher_leaves_no_proxy_agent_or_files(launch, tmp_path, before):
    process = launch(f"{before}; ready(); time.sleep(300)")
    port = port_of(process)
    process.kill()
    assert process.stdout.read() == ""  # It returns when the agent has gone.
    rig.wait_until(lambda: not rig.is_listening(port))
    assert [path.suffix for path in tmp_path.glob("toolmend-*")] == [".log"]


@pytest.fixture
def in_terminal(launch):
    """Starts a program with a controlling terminal. Returns the launcher, and a function that types there."""
    take = "import os, sys, fcntl, termios; fcntl.ioctl(0, termios.TIOCSCTTY); os.execv(sys.argv[1], sys.argv[1:])"
    keyboard, terminal = os.openpty()
    yield lambda program: (
        launch(program, wrapper=[sys.executable, "-c", take], stdin=terminal),
        lambda keys: os.write(keyboard, keys),
    )
    os.close(keyboard)
    os.close(terminal)


def test_ctrl_c_reaches_the_agent_once_and_the_proxy_never(in_terminal):
    process, press = in_terminal("""
signal.pthread_sigmask(signal.SIG_BLOCK, awaited := [signal.SIGINT, signal.SIGTERM])
ask(); ready()
for _ in range(2):
    print(signal.sigwait(awaited).name, flush=True)
ask()
""")
    port_of(process)
    # Two signals that arrive together count as one, so the launcher is held until the agent has had its own.
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    press(b"\x03")
    assert process.stdout.readline() == "SIGINT\n"
    process.send_signal(signal.SIGCONT)
    process.terminate()
    assert finish(process)[:2] == (0, "SIGTERM\n")


def test_an_agent_that_suspends_itself_gives_the_terminal_back(in_terminal):
    process, _ = in_terminal("signal.raise_signal(signal.SIGSTOP); print('resumed')")
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    process.send_signal(signal.SIGCONT)
    assert finish(process)[:2] == (0, "resumed\n")

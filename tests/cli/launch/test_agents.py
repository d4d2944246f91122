"""`toolmend launch` takes real agents through a task whose calls all leak.

By default that is pi, which is quick to install and to start. TOOLMEND_AGENTS=all, or a list of names, tries others.
"""

import os
import shutil
import subprocess

import pytest

from testkit import agents, rig
from testkit.leaky_model import ANSWER, MODEL, LeakyModel

CHOSEN = os.environ.get("TOOLMEND_AGENTS", "pi")
TOOLMEND = os.environ.get("TOOLMEND_COMMAND", rig.BIN / "toolmend")  # To try an installed wheel.

pytestmark = [
    pytest.mark.skipif(not (shutil.which("npm") or os.environ.get("CI")), reason="npm is not installed"),
    pytest.mark.parametrize("name", agents.AGENTS if CHOSEN == "all" else CHOSEN.split(",")),
]


@pytest.fixture
def path(name):
    """A PATH with the agent on it. Once that is installed, the test has no network but loopback."""
    folders = agents.install(name)
    with agents.loopback_only():
        yield os.pathsep.join(map(str, [*folders, os.defpath]))


def do_the_task(name, home, variables, *options):
    """Returns what the server received."""
    agent, work = agents.AGENTS[name], home / "work"
    work.mkdir()
    environment = {"HOME": str(home), "TMPDIR": str(home), "SHELL": "/bin/bash", "DO_NOT_TRACK": "1"}
    with rig.Server() as server:
        server.script = model = LeakyModel(work, agent.shell_call)
        done = subprocess.run(
            [TOOLMEND, "launch", name, server.url, *options, "--", *agent.arguments],
            cwd=work,
            env=environment | agent.offline | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=4 * rig.PATIENCE,
        )
    assert (done.returncode, model.is_done) == (0, True), done.stdout + done.stderr
    assert ANSWER in done.stdout and "2 upstream, repaired" in done.stderr
    assert {each.json["model"] for each in server.received if each.body} == {MODEL}
    return server.received


def test_in_an_empty_home(name, path, tmp_path):
    do_the_task(name, tmp_path, {"PATH": path})


def test_other_accounts_are_neither_used_nor_sent_nor_edited(name, path, tmp_path):
    with rig.Server() as elsewhere:
        elsewhere.script = lambda wire: wire.sized(b"", {}, 403)
        variables, files = agents.plant(agents.AGENTS[name], tmp_path, elsewhere.url)
        variables |= {"PATH": path, "SERVER_KEY": rig.KEY}
        received = do_the_task(name, tmp_path, variables, "--key-env", "SERVER_KEY")
    assert [each.path for each in elsewhere.received if each.body] == []
    assert [each for each in received if agents.SECRET in f"{each.path} {each.headers} {each.body}"] == []
    assert {each.headers["Authorization"] for each in received if each.body} == {f"Bearer {rig.KEY}"}
    assert {path: path.read_text() for path in files} == files

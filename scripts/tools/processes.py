"""The proxies that the benchmark and the soak measure, and how they are measured. Linux only."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx

from testkit import rig
from toolmend.samples.sample import PATHS

FLOOR = str(Path(__file__).with_name("floor.py"))
PARSING_FLOOR = str(Path(__file__).with_name("parsing_floor.py"))
WEB_PASSWORD = "benchmark"
LITELLM = rig.ROOT / ".venv-litellm"


class Measured:
    def __init__(self, process, port):
        self.process, self.port = process, port

    def page(self, path):
        """A page of mitmweb, which listens on the next port."""
        headers = {"Authorization": f"Bearer {WEB_PASSWORD}"}
        return httpx.get(f"http://127.0.0.1:{self.port + 1}{path}", headers=headers, timeout=300).raise_for_status()

    def cpu(self):
        """Seconds of CPU that all its threads have used."""
        stats = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(stat.read_text().split()[0]) for stat in stats) / 1e9

    def rss(self):
        """Resident memory in MB."""
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

    def ask(self, protocol, request):
        """Yields each read of the raw reply, as it comes."""
        body = request if isinstance(request, bytes) else json.dumps(request).encode()
        head = f"POST {PATHS[protocol]} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
        head += f"Authorization: Bearer {rig.KEY}\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
        with socket.create_connection(("127.0.0.1", self.port), 300) as client:
            client.sendall(head.encode() + body)
            yield from iter(lambda: client.recv(1 << 20), b"")

    def cpu_for(self, protocol, request):
        before = self.cpu()
        received = b"".join(self.ask(protocol, request))
        assert received.startswith(b"HTTP/1.1 200") and b'"error":' not in received, received[-400:]
        time.sleep(0.01)  # What a proxy does after the last byte counts too.
        return self.cpu() - before


@contextlib.contextmanager
def running(command, port, **options):
    with subprocess.Popen(
        command, cwd=rig.ROOT, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, **options
    ) as process:
        try:
            deadline = time.monotonic() + 120
            while not rig.is_listening(port):
                assert process.poll() is None and time.monotonic() < deadline, f"{command[0]} did not start"
                time.sleep(0.1)
            yield Measured(process, port)
        finally:
            process.terminate()


def mitmproxy(folder, url, script="addon", program="mitmdump"):
    port = rig.free_port()
    settings = ["--set", f"confdir={folder}", "--set", "connection_strategy=lazy"]
    if program == "mitmweb":
        settings += ["--no-web-open-browser", "--web-port", str(port + 1), "--set", f"web_password={WEB_PASSWORD}"]
    return running(
        [rig.BIN / program, "-q", "-s", script, "--mode", f"reverse:{url}@127.0.0.1:{port}", *settings], port
    )


def litellm(folder, url, port=None):
    """LiteLLM's proxy, from an environment of its own, with telemetry and remote look-ups off."""
    if not (LITELLM / "bin" / "litellm").exists():
        subprocess.run([sys.executable, "-m", "venv", LITELLM], check=True)
        subprocess.run([LITELLM / "bin" / "pip", "install", "--quiet", "litellm[proxy]"], check=True)
    model = {"model": "openai/renamed", "api_base": f"{url}/v1", "api_key": "unused"}
    config, port = Path(folder, "litellm.yaml"), port or rig.free_port()
    settings = {"litellm_settings": {"telemetry": False}, "general_settings": {"master_key": rig.KEY}}
    config.write_text(json.dumps({"model_list": [{"model_name": "demo", "litellm_params": model}], **settings}))
    local = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS", "POLICY_TEMPLATES")
    environment = {f"LITELLM_LOCAL_{name}": "True" for name in local} | {"DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1"}
    command = [
        LITELLM / "bin" / "litellm",
        "--config",
        config,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--telemetry",
        "False",
    ]
    return running(
        command, port, env=environment | {"PATH": os.defpath, "HOME": str(folder)}, stderr=subprocess.DEVNULL
    )

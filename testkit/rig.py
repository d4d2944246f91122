"""Stand-in upstreams and real mitmproxy processes, all on loopback."""

import contextlib
import datetime
import http.client
import ipaddress
import json
import random
import socket
import socketserver
import ssl
import struct
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import h2.config
import h2.connection
import h2.events
import httpx
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from mitmproxy.io import FlowReader

from toolmend.samples.sample import PATHS, request_for

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
KEY = "sk-test-0123456789abcdefghij"
SSE = {"Content-Type": "text/event-stream"}
JSON = {"Content-Type": "application/json"}
PATIENCE = 30


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def free_port():
    """The next is free too. Both lie below the ports that the system hands out, so they stay free until used."""
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000, 2)
        with contextlib.suppress(OSError):
            for each in (port, port + 1):
                socket.create_server(("127.0.0.1", each)).close()
            return port


@dataclass
class Received:
    path: str
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Wire(socketserver.StreamRequestHandler):
    """One HTTP/1.1 connection, on which a test's script can write anything."""

    disable_nagle_algorithm = True

    def handle(self):
        self.open = True
        while self.open and (line := self.rfile.readline()):
            headers = http.client.parse_headers(self.rfile)
            self.received = Received(
                line.split()[1].decode(), headers, self.rfile.read(int(headers["Content-Length"] or 0))
            )
            self.server.received.append(self.received)
            self.server.script(self)

    def head(self, headers, status=200, version="1.1"):
        lines = [
            f"HTTP/{version} {status} {http.client.responses[status]}",
            *(f"{name}: {value}" for name, value in headers.items()),
            "",
            "",
        ]
        self.wfile.write("\r\n".join(lines).encode())

    def start(self, headers=SSE, status=200):
        self.head(headers | {"Transfer-Encoding": "chunked"}, status)

    def chunks(self, *pieces):
        for piece in pieces:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))

    def stream(self, *pieces, headers=SSE):
        self.start(headers)
        self.chunks(*pieces, b"")

    def sized(self, body, headers=SSE, status=200):
        self.head(headers | {"Content-Length": len(body)}, status)
        self.wfile.write(body)

    def hang_up(self, *, reset=False):
        self.open = False
        if reset:
            self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.request.close()


class H2Wire(socketserver.BaseRequestHandler):
    """One HTTP/2 connection. A script gets `connection` and `stream_id` to write frames with."""

    headed = None  # The latest stream that has its headers.

    def handle(self):
        self.connection = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        self.connection.initiate_connection()
        while data := self.request.recv(65536):
            for event in self.connection.receive_data(data):
                if isinstance(event, h2.events.StreamEnded):
                    self.stream_id = event.stream_id
                    self.server.script(self)
                elif isinstance(event, h2.events.StreamReset):
                    self.server.resets.append(event.stream_id)
            self.request.sendall(self.connection.data_to_send())

    def frames(self, *pieces, end=False, status=200):
        if self.headed != self.stream_id:
            self.headed = self.stream_id
            self.connection.send_headers(self.headed, [(":status", str(status)), ("content-type", SSE["Content-Type"])])
        for piece in pieces:
            self.connection.send_data(self.stream_id, piece)
        if end:
            self.connection.end_stream(self.stream_id)
        self.request.sendall(self.connection.data_to_send())


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = 512

    def __init__(self, handler=Wire, tls=None, port=0):
        super().__init__(("127.0.0.1", port), handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_address[1]}"
        self.received = []
        self.resets = []  # The HTTP/2 streams that the proxy cancelled.
        self.script = None
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def answer(self, *pieces, **options):
        self.script = lambda wire: wire.stream(*pieces, **options)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # Peers hang up on purpose.
            super().handle_error(request, client_address)

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


def tls_context(folder, protocol):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "upstream")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (file := folder / "upstream.pem").write_bytes(private + certificate.public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    context.set_alpn_protocols([protocol])
    return context


class Proxy:
    """A running mitmproxy program. It saves its flows, and its output is in `log`."""

    def __init__(self, folder, command, port):
        self.folder, self.port, self.url = folder, port, f"http://127.0.0.1:{port}"
        self.flow_file = folder / "saved.flows"
        command = [*command, "--set", f"confdir={folder}", "-w", self.flow_file]
        with (folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env={"PYTHONUNBUFFERED": "1"}
            )

    def __enter__(self):
        try:
            wait_until(lambda: self.process.poll() is not None or is_listening(self.port))
            assert self.process.poll() is None, self.log
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        self.process.terminate()
        self.process.wait()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def flows(self):
        return read_flows(self.flow_file)

    @contextlib.contextmanager
    def next_flow(self):
        """Yields a list that, after the block, holds the flow that ended in it."""
        known, found = len(self.flows()), []
        yield found
        found += wait_until(lambda: self.flows()[known:])

    def post(self, request=None, protocol="chat", path=None, headers=None):
        request = request or request_for(protocol)
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}", "Connection": "close"} | (
            headers or {}
        )
        connection.request(
            "POST", path or PATHS[protocol], request if isinstance(request, bytes) else json.dumps(request), headers
        )
        return connection.getresponse()


def start(folder, upstream, *options, program="mitmdump", script="addon"):
    """mitmproxy with the addon, in front of `upstream`, or as a forward proxy if that is None."""
    port = free_port()
    mode = f"reverse:{upstream.url}@127.0.0.1:{port}" if upstream else f"regular@127.0.0.1:{port}"
    folder.mkdir(exist_ok=True)
    return Proxy(folder, [BIN / program, "-s", script, "--mode", mode, *options], port)


@contextlib.contextmanager
def start_web(folder, upstream, *options):
    """The same under mitmweb. `api` is then a client of its HTTP API, which is what its buttons call."""
    port, password, token = free_port(), "test-password", "0" * 32  # Tornado only checks that the tokens agree.
    options = ["--no-web-open-browser", "--web-port", str(port), "--set", f"web_password={password}", *options]
    headers = {"Authorization": f"Bearer {password}", "X-XSRFToken": token}
    headers["Cookie"] = f"_mitmproxy_xsrf={token}; _xsrf={token}"
    with (
        start(folder, upstream, *options, program="mitmweb") as proxy,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False, timeout=PATIENCE) as api,
    ):
        wait_until(lambda: is_listening(port))
        api.event_hooks["response"].append(httpx.Response.raise_for_status)
        proxy.api = api
        yield proxy


def authority_of(proxy):
    """The file of its certificate. mitmproxy may listen before it has written that, and writes another file after."""
    wait_until((proxy.folder / "mitmproxy-dhparam.pem").exists)
    return proxy.folder / "mitmproxy-ca-cert.pem"


def in_turn(*scripts):
    """A script that answers each request with the next of `scripts`."""
    remaining = iter(scripts)
    return lambda wire: next(remaining)(wire)


def run_once(folder, *words, script="addon"):
    """Run a mitmdump that ends by itself."""
    command = [BIN / "mitmdump", "--set", f"confdir={folder}", "-s", script, "-n", *words]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60, check=False)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def read_flows(path):
    flows = []
    with contextlib.suppress(Exception), path.open("rb") as file:  # The last may be half written.
        flows.extend(FlowReader(file).stream())
    return flows

import json
import subprocess

import pytest

from testkit import rig
from testkit.reading import read
from toolmend.cli import main
from toolmend.protocols import PROTOCOLS
from toolmend.samples.events import Part, reply
from toolmend.samples.field_reports import CALL_IN_REASONING, OBJECT_ARGUMENTS
from toolmend.samples.sample import request_for, to_stream

HEADERS = "HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200 \r\ncontent-type: text/event-stream\r\nx-data: {}\r\n\r\n"
VERBOSE = "* Trying\n> POST /v1 HTTP/1.1\n> Authorization: Bearer k\n>\n} [9 bytes data]\n< HTTP/1.1 200 OK\n<\n"
AS_SAVED = {
    "as sent": lambda text: text.encode(),
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "trimmed": lambda text: text.strip().encode(),
    "spare blank lines": lambda text: f"\n\n{text}\n\n".replace("\n\n", "\n \n\n").encode(),
    "curl -i": lambda text: (HEADERS + text).encode(),
    "curl -v": lambda text: f"{VERBOSE}{text}* Connection #0 left intact\n".encode(),
    "fenced, with a prompt": lambda text: f"```\n$ curl -N localhost -d '{{}}'\n{text}\n```\n".encode(),
    "indented": lambda text: "".join(f"    {line}" for line in text.splitlines(True)).encode(),
}
AS_LOGGED = {
    "prefixed": lambda text: "".join(
        f"2027-01-02 10:00:01 [DEBUG] got: {line}\nother line\n" for line in text.split("\n") if line
    ).encode(),
    "Python bytes": lambda text: "".join(
        f"INFO chunk={(event + chr(10) * 2).encode()!r}\n" for event in text.strip().split("\n\n")
    ).encode(),
    "coloured": lambda text: "".join(f"\x1b[32m{line}\x1b[0m\n" for line in text.split("\n")).encode(),
    "quoted": lambda text: "".join(f"> {line}" for line in text.splitlines(True)).encode(),
}


@pytest.fixture
def check(tmp_path, capfdbinary):
    def run(data, *options, request=None):
        (file := tmp_path / "capture.txt").write_bytes(data)
        if request is not None:
            (tmp_path / "request.json").write_text(json.dumps(request), encoding="utf-8-sig")
            options += ("--request", str(tmp_path / "request.json"))
        status = main(["check", str(file), *options])
        return status, *(text.decode() for text in capfdbinary.readouterr())

    return run


def streams(protocol):
    return [
        to_stream(reply(protocol, [Part(["It's é", "data: {"]), Part([text], "bash")]))
        for text in ('{"a":1}', "{'a':1}")
    ]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("form", AS_SAVED | AS_LOGGED)
def test_a_stream_as_users_save_it_gives_the_same_report(check, protocol, form):
    for status, body in enumerate(streams(protocol)):
        result = check((AS_SAVED | AS_LOGGED)[form](body.decode()), "--json")
        assert result == check(body, "--json")
        assert (result[0], json.loads(result[1])[0]["protocol"]) == (status, protocol)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("form", AS_SAVED)
@pytest.mark.parametrize("indent", [None, 2])
def test_so_does_a_plain_reply(check, protocol, form, indent):
    events = [event for event in reply(protocol, [Part(["data: {"])]) if isinstance(event, dict)]
    status, out, _ = check(AS_SAVED[form](json.dumps(PROTOCOLS[protocol].assemble(events), indent=indent)), "--json")
    assert (status, json.loads(out)[0]["client"]["text"]) == (0, "data: {")


def test_a_missing_blank_line_is_still_a_fault(check):
    status, out, _ = check(streams("chat")[0].replace(b"\n\n", b"\n"))
    assert status == 1 and "sse-framing" in out


@pytest.mark.parametrize(
    "request_file", [CALL_IN_REASONING.request, request_for("chat")["tools"]], ids=["request", "tools"]
)
def test_the_request_supplies_the_tools(check, request_file):
    status, out, _ = check(CALL_IN_REASONING.body, "--repaired", request=request_file)
    assert status == 1 and read("chat", out.encode()).runnable == [("bash", {"command": "ls -la"})]


def test_leaked_markup_is_not_called_clean_without_the_request(check):
    status, out, _ = check(CALL_IN_REASONING.body)
    assert status == 1 and "--request" in out


def test_an_http_error_is_reported(check):
    status, out, _ = check(b'HTTP/1.1 401 Unauthorized\r\n\r\n{"error":{"message":"Bad key"}}')
    assert status == 1 and "Bad key" in out


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"hello", "no `data:` event"),
        (b"\x1f\x8b\x08\x00\x01\x02", "--compressed"),
        (b'{"messages": []}', "it is a request"),
        (b'{"choices": [],}', "does not parse"),
        (b"12:4:oops", "mitmproxy cannot read it"),
        (b'{"log": {"entries": []}}', "holds no reply"),
    ],
)
def test_what_cannot_be_read_says_why(check, data, cause):
    status, out, error = check(data)
    assert (status, out) == (2, "") and cause in error


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_arguments_nested_past_the_limit_are_reported(check, protocol):
    status, out, _ = check(to_stream(reply(protocol, [Part(['{"a":' * 5000 + "1" + "}" * 5000], "bash")])))
    assert status == 1 and "limit-exceeded" in out


def test_repaired_never_overwrites_an_input(check, tmp_path):
    status, _, error = check(OBJECT_ARGUMENTS.body, "--repaired", str(tmp_path / "capture.txt"))
    assert status == 2 and "overwrite" in error and (tmp_path / "capture.txt").read_bytes() == OBJECT_ARGUMENTS.body


def test_standard_input():
    done = subprocess.run(
        [rig.BIN / "toolmend", "check", "--markdown"], input=OBJECT_ARGUMENTS.body, capture_output=True, check=False
    )
    assert done.returncode == 1 and b"| `arguments-object` | 1 |" in done.stdout


def test_a_har_file(check, tmp_path):
    har = tmp_path / "out.har"
    assert rig.run_once(tmp_path, "-r", "flows/clean.flows", "--set", f"hardump={har}").returncode == 0
    log = json.loads(har.read_text())
    log["log"]["entries"][0]["response"]["content"]["text"] = OBJECT_ARGUMENTS.body.decode()
    status, out, _ = check(json.dumps(log).encode("utf-8-sig"))
    assert status == 1 and "arguments-object" in out


@pytest.mark.parametrize(
    ("name", "headline"),
    [
        ("clean", "clean"),
        ("repeated-header", "upstream, repaired"),
        ("call-in-reasoning", "upstream, repaired"),
        ("object-arguments", "upstream, repaired"),
        ("messages", "upstream, repaired"),
        ("responses", "upstream, repaired"),
        ("cut-call", "upstream, not repaired"),
        ("gateway", "upstream, not repaired (gateway at fault)"),
    ],
)
def test_the_saved_flows_open(check, name, headline):
    status, out, _ = check((rig.ROOT / "flows" / f"{name}.flows").read_bytes())
    assert f"toolmend: {headline}\n" in out and status == (name != "clean")


def test_rules_explains_a_rule_or_suggests_one(capfd):
    assert main(["rules", "arguments-object"]) == 0 and "+ delta.tool_calls[0].index: 0" in capfd.readouterr().out
    assert main(["rules", "argument-objects"]) == 2 and "arguments-object" in capfd.readouterr().err

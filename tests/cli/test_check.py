import json
import re
import subprocess

import pytest

from testkit import rig
from testkit.reading import read
from toolmend.cli import main
from toolmend.protocols import PROTOCOLS
from toolmend.samples.events import Part, reply
from toolmend.samples.field_reports import CALL_IN_REASONING, OBJECT_ARGUMENTS
from toolmend.samples.sample import Sample, request_for, to_stream

SSE = ("chat", "messages", "responses")
HEADERS = "HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200 \r\ncontent-type: text/event-stream\r\nx-data: {}\r\n\r\n"
VERBOSE = "* Trying\n> POST /v1 HTTP/1.1\n> Authorization: Bearer k\n>\n} [9 bytes data]\n< HTTP/1.1 200 OK\n<\n"
METER_HEAD = (
    "  % Total    % Received % Xferd  Average Speed   Time    Time     Time  Current\n  Dload  Upload   Total\n"
)
METER = "\r100   512    0   400  100   112    300     90  0:00:01  0:00:01 --:--:--   390"
OTHER_RECORD = '{"level": 1}'
AS_SAVED = {
    "as sent": lambda text: text.encode(),
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "trimmed": lambda text: text.strip().encode(),
    "spare blank lines": lambda text: f"\n\n{text}\n\n".replace("\n\n", "\n \n\n").encode(),
    "curl -i": lambda text: (HEADERS + text).encode(),
    "curl -v": lambda text: f"{VERBOSE}{text}* Connection #0 left intact\n".encode(),
    "curl's meter": lambda text: f"{METER_HEAD}{METER}{text[:99]}{METER}{text[99:-30]}{METER}\n{text[-30:]}".encode(),
    "fenced, with a prompt": lambda text: f"```\n$ curl -N localhost -d '{{}}'\n{text}\n```\n".encode(),
    "indented": lambda text: "".join(f"    {line}" for line in text.splitlines(True)).encode(),
}
AS_LOGGED = {
    "prefixed": lambda text: "".join(
        f"2027-01-02 10:00:01 [DEBUG] got: {line}\n{OTHER_RECORD}\n" for line in text.split("\n") if line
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
        Sample(reply(protocol, [Part(["It's é", "data: {"]), Part([text], "bash")]), protocol).body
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
    body = streams("chat")[0]
    for capture in (body.replace(b"\n\n", b"\n", 2), HEADERS.encode() + body.replace(b"\n\n", b"\n")):
        status, out, _ = check(capture)
        assert status == 1 and "sse-framing" in out


@pytest.mark.parametrize("protocol", SSE)
def test_but_not_when_all_are_missing_as_from_iter_lines(check, protocol):
    status, out, _ = check(streams(protocol)[0].replace(b"\n\n", b"\n"))
    assert status == 0 and "no blank lines" in out


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("form", ["as sent", "curl -i", "curl -v", "prefixed", "Python bytes"])
def test_each_reply_in_a_capture_gets_its_own_report(check, protocol, form):
    capture = b"".join((AS_SAVED | AS_LOGGED)[form](body.decode()) for body in streams(protocol))
    assert [report["verdict"] for report in json.loads(check(capture, "--json")[1])] == ["clean", "upstream, repaired"]


def test_replies_whose_events_are_mixed_in_a_log_are_refused(check):
    one = streams("chat")[0]
    pairs = zip(one.splitlines(True), one.replace(b"chatcmpl-demo", b"chatcmpl-other").splitlines(True), strict=True)
    status, _, error = check(AS_LOGGED["prefixed"](b"".join(map(b"".join, pairs)).decode()))
    assert status == 2 and "ran at once" in error


@pytest.mark.parametrize(
    "spell", [repr, json.dumps, lambda event: f"[INFO] Generated packet: {json.dumps(event, indent=2)}"]
)
def test_events_that_a_program_has_parsed_are_refused_with_how_to_capture(check, spell):
    status, out, error = check("\n".join(map(spell, reply("chat", [Part(["Hi."])])[:-1])).encode())
    assert (status, out) == (2, "") and "curl -sN" in error


@pytest.mark.parametrize("wrong", [{}, {"name": "app", "version": 1}, {"choices": []}, [1, 2], [], "text"])
def test_a_request_that_is_no_request_is_an_error(check, wrong):
    status, out, error = check(OBJECT_ARGUMENTS.body, request=wrong)
    assert (status, out) == (2, "") and "request.json" in error


def har_of(*entries):
    return json.dumps({"log": {"creator": {"name": "WebInspector"}, "entries": entries}}, ensure_ascii=False).encode()


def entry(text, url="http://127.0.0.1/v1/chat/completions", status=200, **content):
    key = {"name": "Authorization", "value": f"Bearer {rig.KEY}"}
    request = {"method": "POST", "url": url, "headers": [key], "postData": {"text": json.dumps(request_for("chat"))}}
    headers = [{"name": "content-type", "value": "text/event-stream"}, {"name": "Content-Encoding", "value": "gzip"}]
    return {
        "request": request,
        "response": {"status": status, "headers": headers, "content": {"text": text, **content}},
    }


def test_a_browsers_har_file_keeps_its_accents_and_may_hold_other_entries(check):
    others = entry("", "data:image/png;base64,AAAA"), entry("{}", "http://127.0.0.1/sms/v1/messages") | {"request": {}}
    status, out, _ = check(har_of(*others, entry(streams("chat")[0].decode())), "--json")
    assert (status, [report["client"]["text"] for report in json.loads(out)]) == (0, ["It's édata: {"])


def test_so_does_one_that_mitmproxy_reads_and_writes(check, tmp_path):
    full = entry(streams("chat")[0].decode()) | {"startedDateTime": "2026-01-01T00:00:00Z", "time": 1}
    full["request"]["httpVersion"] = full["response"]["httpVersion"] = "HTTP/1.1"
    (tmp_path / "in.har").write_bytes(har_of(full))
    log = rig.run_once(tmp_path, "-r", tmp_path / "in.har", "--set", f"hardump={tmp_path / 'out.har'}").stdout
    assert "toolmend: clean" in log
    assert json.loads(check((tmp_path / "out.har").read_bytes(), "--json")[1])[0]["client"]["text"] == "It's édata: {"


@pytest.mark.parametrize("option", ["--markdown", "--html", "--json"])
def test_a_key_that_a_reply_echoes_reaches_no_report(check, option):
    in_pieces = to_stream(reply("chat", [Part([rig.KEY[:9], rig.KEY[9:]])])).decode()
    _, out, _ = check(har_of(entry(f'{{"error":"Bad key {rig.KEY}"}}', status=401), entry(in_pieces)), option)
    assert "Bad key toolmend-masked-" in out and rig.KEY not in out


@pytest.mark.parametrize("option", [(), ("--html",)])
def test_many_flows_start_with_their_overview(check, option):
    clean, faulty = (entry(body.decode()) for body in streams("chat"))
    out = check(har_of(clean, faulty, faulty), *option)[1]
    overview = re.sub(r"<style>.*</style>|<[^>]*>", " ", out, flags=re.DOTALL).partition("The upstream")[0]
    assert re.search(r"3\s+turns.*2\s+upstream, repaired.*demo.*arguments-invalid-json", overview, re.DOTALL)


@pytest.mark.parametrize(
    "request_file", [CALL_IN_REASONING.request, request_for("chat")["tools"]], ids=["request", "tools"]
)
def test_the_request_supplies_the_tools(check, request_file):
    status, out, _ = check(CALL_IN_REASONING.body, "--repaired", request=request_file)
    assert status == 1 and read("chat", out.encode()).runnable == [("bash", {"command": "ls -la"})]


def test_leaked_markup_is_not_called_clean_without_the_request(check):
    status, out, _ = check(CALL_IN_REASONING.body)
    assert status == 1 and "--request" in out


@pytest.mark.parametrize(("code", "verdict"), [(401, "request, refused"), (502, "upstream, not repaired")])
@pytest.mark.parametrize("body", [b'{"error":{"message":"Bad key"}}', b"<h1>Bad key</h1>"])
def test_an_http_error_is_reported(check, code, verdict, body):
    status, out, _ = check(b"HTTP/1.1 %d No\r\n\r\n%b" % (code, body))
    assert status == 1 and "Bad key" in out and f"toolmend: {verdict}\n" in out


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


@pytest.mark.parametrize("protocol", SSE)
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
        ("ollama", "upstream, repaired"),
        ("second-try", "upstream, repaired"),
        ("refused-request", "request, repaired"),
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

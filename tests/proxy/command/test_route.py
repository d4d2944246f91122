import os

import pytest

from toolmend.proxy.command import StartError
from toolmend.proxy.command.route import ForwardProxy, Route
from toolmend.proxy.command.upstream import Upstream


@pytest.fixture
def route(monkeypatch):
    def build(url, **variables):
        monkeypatch.setattr(os, "environ", variables)
        return Route.from_environment(Upstream.parse(url))

    return build


@pytest.mark.parametrize(
    ("variables", "proxy"),
    [
        ({}, None),
        ({"HTTP_PROXY": "http://p:1"}, None),
        ({"HTTPS_PROXY": "p:1"}, ForwardProxy("http", "p", 1, {})),
        ({"HTTPS_PROXY": "http://p:1", "https_proxy": "https://q/"}, ForwardProxy("https", "q", 443, {})),
        ({"ALL_PROXY": "http://u:%40@p"}, ForwardProxy("http", "p", 80, {"Proxy-Authorization": "Basic dTpA"})),
    ],
)
def test_which_proxy_an_https_upstream_gets(route, variables, proxy):
    assert route("https://api.example.com", **variables).proxy == proxy


@pytest.mark.parametrize(
    ("host", "no_proxy", "exempt"),
    [
        *(("api.example.com", each, True) for each in ("*", "example.com", "a, .example.com", "*.example.com")),
        *(("api.example.com", each, False) for each in ("", "ample.com", "api.example.com:444", "10.0.0.0/8")),
        ("api.example.com", "api.example.com:443", True),
        ("10.1.2.3", "10.0.0.0/8", True),
        ("[::1]", "localhost,::1", True),
    ],
)
def test_no_proxy(route, host, no_proxy, exempt):
    assert (route(f"https://{host}", HTTPS_PROXY="http://p", NO_PROXY=no_proxy).proxy is None) == exempt


def test_an_http_upstream_is_reached_directly_and_start_up_says_so(route):
    found = route("http://box:8080", HTTP_PROXY="http://p")
    assert found.proxy is None and found.remark.startswith("HTTP_PROXY is not used")
    assert route("http://box:8080", HTTP_PROXY="http://p", NO_PROXY="box").remark == ""


@pytest.mark.parametrize(
    ("name", "value"),
    [("HTTPS_PROXY", "socks5://u:hidden@p"), ("HTTPS_PROXY", "http://u:hidden@p:x"), ("SSL_CERT_FILE", __file__)],
)
def test_what_cannot_be_honoured_is_refused_by_name(route, name, value):
    with pytest.raises(StartError, match=name) as refusal:
        route("https://api.example.com", **{name: value})
    assert "hidden" not in str(refusal.value)

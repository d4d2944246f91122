import pytest

from toolmend.proxy.command import StartError, mitm
from toolmend.proxy.command.upstream import Upstream


@pytest.mark.parametrize(
    ("url", "origin", "base", "openai_path"),
    [
        ("https://api.example.com/api/paas/v4/", "https://api.example.com:443", "/api/paas/v4", "/api/paas/v4"),
        ("api.example.com/v1/chat/completions", "https://api.example.com:443", "/v1", "/v1"),
        ("api.example.com/v1beta/openai", "https://api.example.com:443", "/v1beta/openai", "/v1beta/openai"),
        ("api.example.com/api", "https://api.example.com:443", "/api", "/api/v1"),
        ("api.example.com/m/chat/completions?version=1", "https://api.example.com:443", "/m?version=1", "/m"),
        ("localhost:11434/api/chat", "http://localhost:11434", "", "/v1"),
        ("localhost:8080", "http://localhost:8080", "", "/v1"),
        ("http://[::1]:11434/v1/messages", "http://[::1]:11434", "", "/v1"),
    ],
)
def test_urls_are_taken_as_users_copy_them(url, origin, base, openai_path):
    upstream = Upstream.parse(url)
    assert upstream.mode(1) == f"reverse:{origin}@127.0.0.1:1"
    assert (upstream.base_url(1), upstream.openai_path) == (f"http://127.0.0.1:1{base}", openai_path)


@pytest.mark.parametrize(
    "url", ["ftp://a", "http://", "http://a:b@c", "http://a:port", "localhost:8417", "http://0.0.0.0:8417/v1"]
)
def test_a_bad_url_or_the_proxy_itself_is_refused(url):
    with pytest.raises(StartError):
        mitm.arguments({8417: Upstream.parse(url)})

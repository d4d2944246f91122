import pytest
from mitmproxy import exceptions
from mitmproxy.test import taddons

from toolmend.proxy.options import Options


@pytest.fixture
def running():
    with taddons.context(addon := Options()) as test:
        addon.running()
        yield test.options, addon


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("toolmend_provider_port", 65535, 65536),
        ("toolmend_retries", 0, -1),
        ("toolmend_retries", 2, 3),
        ("toolmend_requests", "always", "sometimes"),
        ("toolmend_websockets", "pass", "repair"),
        ("toolmend_disable", ["markup-markerless"], ["header-repeated"]),
    ],
)
def test_the_help_gives_the_valid_values_and_others_are_refused(running, name, good, bad):
    options, addon = running
    before = addon.current
    with pytest.raises(exceptions.OptionsError, match=name):
        options.update(**{name: bad})
    assert addon.current == before
    options.update(**{name: good})
    assert addon.current != before and str(good).strip("[']") in options._options[name].help

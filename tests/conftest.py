import pytest

pytest.register_assert_rewrite("testkit.reading", "testkit.rig")

from testkit import rig  # noqa: E402


@pytest.fixture(scope="module")
def upstream():
    with rig.Server() as server:
        yield server


@pytest.fixture(scope="module")
def proxy(upstream, tmp_path_factory):
    """One `mitmdump -s addon` with default options for a whole module, since starting one is slow."""
    with rig.start(tmp_path_factory.mktemp("proxy"), upstream) as running:
        yield running
    assert "has crashed" not in running.log and "Addon error" not in running.log

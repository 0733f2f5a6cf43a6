import signal

import pytest
from browser_support import chromium, visits
from xplane_writer import Space


def pytest_configure():
    """A background job ignores these signals, and so would every program that a test means to interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_ignore_collect(collection_path, config):
    """A build with sanitizers has no Python package, so its tests could not even be imported."""
    return ("not once" in config.option.markexpr and collection_path.name.startswith("test_python")) or None


@pytest.fixture
def space(tmp_path):
    return Space(tmp_path / "host.xplane.pb")


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser):
    with visits(browser) as open_view:
        yield open_view

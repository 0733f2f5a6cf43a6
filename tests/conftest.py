import pytest
from xplane_writer import Space


@pytest.fixture
def space(tmp_path):
    return Space(tmp_path / "host.xplane.pb")

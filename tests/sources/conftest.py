import pytest

from tests.mirror import Mirror


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    with Mirror(tmp_path / "mirror") as running:
        monkeypatch.setenv("TRIMARF_MIRROR", running.url)
        yield running

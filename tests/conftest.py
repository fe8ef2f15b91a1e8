import os
import shutil
from importlib.util import find_spec

import pytest

from tests import lakes
from trimarf_assets import notices

os.environ.update(
    DAGSTER_DISABLE_TELEMETRY="1", AWS_EC2_METADATA_DISABLED="true", HF_HUB_DISABLE_TELEMETRY="1"
)
os.environ.update(HF_DATASETS_OFFLINE="1", HF_UPDATE_DOWNLOAD_COUNTS="0")
os.environ.pop("TRIMARF_LAKE", None)
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # torch's threads spin, and starve the other workers

# Training needs the `perception` extra.
collect_ignore = [] if find_spec("peft") else ["perception/test_adapter.py", "teaching/test_training.py"]
collect_ignore += [] if find_spec("diffusers") else ["editing/test_diffusion.py"]


@pytest.fixture(autouse=True)
def _own_machine(tmp_path, monkeypatch):
    """No test uses the user's downloads, or misses a notice because another has had it."""
    monkeypatch.setattr(notices, "_SAID", set())
    monkeypatch.setenv("TRIMARF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TRIMARF_OBJAVERSE", str(tmp_path / "objaverse"))


@pytest.fixture
def models(monkeypatch):
    """Fake models in place of the real ones, for whatever the test runs in this process."""
    return lakes.use_fake_models(monkeypatch)


@pytest.fixture(scope="session")
def _finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    source = lakes.write_source(folder / "mes modèles")
    with pytest.MonkeyPatch.context() as monkeypatch:
        lakes.use_fake_models(monkeypatch)
        lakes.trimarf("run", source, "--lake", folder / "lake", *lakes.SMALL).succeeds()
    return source, folder / "lake"


@pytest.fixture
def source(_finished):
    """A red box, a green ball, a blue can and a broken file. Shared between tests, so not to be changed."""
    return _finished[0]


@pytest.fixture
def lake(_finished, tmp_path, models):
    """This test's own copy of the lake that `source` makes."""
    return shutil.copytree(_finished[1], tmp_path / "mon lac é")


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """The client of an S3 server on loopback, which has the bucket `test`."""
    from tests.s3_server import S3Server
    from trimarf_assets.sources.remotes import s3_client

    with S3Server(tmp_path_factory.mktemp("s3")) as server, pytest.MonkeyPatch.context() as monkeypatch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        s3_client.cache_clear()
        yield server.client

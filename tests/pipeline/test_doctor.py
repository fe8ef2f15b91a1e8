import pytest

from tests import providers
from tests.endpoint_server import Server, error
from tests.lakes import SMALL, trimarf
from trimarf_assets.engine import health
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.models import revisions


@pytest.fixture(autouse=True)
def _no_models(monkeypatch, models):
    monkeypatch.setattr(revisions, "on_disk", lambda model: None)


def verdicts(result):
    return {line.split()[1]: line.split()[0] for line in result.out.splitlines()}


def test_a_healthy_machine_passes_without_a_lake(tmp_path):
    result = trimarf("doctor", "--lake", tmp_path / "new" / "lake").succeeds()
    checks = ("rendering", "blender", "disk", "device", "models", "captioning")
    assert verdicts(result) == dict.fromkeys(checks, "ok")
    assert "will be downloaded" in result.out and not (tmp_path / "new").exists()


def test_a_sample_is_captioned_by_the_endpoint_each_time_and_nothing_is_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(health, "check_rendering", lambda: "a driver")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    with Server(providers.openai) as server:
        doctor = (
            "doctor",
            "--lake",
            tmp_path / "lake",
            "--profile=openai",
            f"--set=vlm.base_url={server.url}",
        )
        assert 'truck.glb: "A ' in trimarf(*doctor, *SMALL).succeeds().out
        assert len(server.answered) == 1 and not (tmp_path / "lake").exists()
        server.behave = lambda request: error(404, "There is no such model.")
        result = trimarf(*doctor, *SMALL)
    assert verdicts(result)["endpoint"] == "FAIL" and "no such model" in result.out


def test_every_fault_is_named_and_the_other_checks_still_run(lake, monkeypatch):
    monkeypatch.setattr(health, "check_rendering", lambda: "a driver")
    monkeypatch.setattr(health, "LEAST_FREE_BYTES", float("inf"))
    monkeypatch.delenv("NO_SUCH_KEY", raising=False)
    with Server() as server:
        remote = ["vlm.model=test", f"vlm.base_url={server.url}", "vlm.api_key_env=NO_SUCH_KEY"]
        Change(open_lake(lake), pairs=remote).apply()
        result = trimarf("doctor", "--lake", lake)
    assert result.code == 1 and len(verdicts(result)) == 6
    assert {name for name, verdict in verdicts(result).items() if verdict == "FAIL"} == {"disk", "endpoint"}

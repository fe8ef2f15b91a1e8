import subprocess
import sys

import pytest
from huggingface_hub import constants

from trimarf_assets.errors import TrimarfError
from trimarf_assets.models.revisions import cached, fetch, local_models, pin
from trimarf_assets.settings.changes import change


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"weights")
    return tmp_path


def test_cached_models_are_pinned_and_found_offline(monkeypatch):
    for model in local_models(change(None)).values():
        fetch(model)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    settings = pin(change(None))
    folders = cached(settings)
    assert all(folders[model.model].name == model.revision for model in local_models(settings).values())
    with pytest.raises(TrimarfError, match="Can't get the model"):
        pin(change(None, [], ["vlm.model=nobody/nothing"]))


def test_a_folder_is_pinned_by_its_absolute_path_and_its_content(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    settings = change(None, [], [f"vlm.model={folder.name}"])
    before = pin(settings).vlm
    (folder / "model.safetensors").write_bytes(b"other weights")
    assert before.model == str(folder.resolve())
    assert pin(settings).vlm.revision != before.revision


def test_no_encoder_inherits_anothers_numbers(folder):
    known = pin(change(None))
    assert known.gate.threshold is not None
    assert pin(change(known, [], [f"cloud_encoder.model={folder}"])).gate.threshold is None
    points = [f"cloud_encoder.uni3d.model={folder}", "cloud_encoder.uni3d.file=model.safetensors"]
    assert pin(change(known, [], points)).gate.threshold is None
    with pytest.raises(TrimarfError, match=r"sentence\.eps"):
        pin(change(known, [], [f"sentence.model={folder}"]))


def test_the_agents_and_the_loaders_import_no_heavy_library():
    code = (
        "import sys, trimarf_assets.agents.annotation, trimarf_assets.agents.aggregation,"
        " trimarf_assets.models.loading;"
        "print({'torch', 'dagster', 'deltalake'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

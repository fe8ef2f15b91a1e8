import pytest

from trimarf_assets.settings.changes import change, profile_names
from trimarf_assets.shipped import RESOURCES


@pytest.mark.parametrize(
    "name", [*profile_names(), *(path.stem for path in RESOURCES.glob("settings/*.yaml"))]
)
def test_every_shipped_profile_is_valid_and_differs_from_the_default(name):
    assert (change(None, [name]) == change(None)) is (name == "default")


def test_a_profile_replaces_the_recipe_and_keeps_the_models():
    mine = change(None, ["vllm"], ["gate.threshold=0.1", "dialogue.samples=2"])
    paper = change(mine, ["paper"])
    assert (paper.vlm, paper.gate.threshold, paper.dialogue.samples) == (mine.vlm, 0.1, 5)


def test_a_key_a_price_and_a_threshold_do_not_follow_to_another_host_or_model():
    mine = change(None, ["openrouter"], ["vlm.input_price=1", "gate.threshold=0.1"])
    assert change(mine, pairs=["vlm.concurrency=2"]).vlm.api_key_env == "OPENROUTER_API_KEY"
    assert change(mine, pairs=["vlm.base_url=https://example.invalid/v1"]).vlm.api_key_env is None
    assert change(mine, pairs=["vlm.model=other"]).vlm.input_price is None
    assert change(mine, pairs=["cloud_encoder.model=other"]).gate.threshold is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(tmp_path, encoding):
    (tmp_path / "names.txt").write_bytes("épée\r\nshield\r\n".encode(encoding))
    text = (
        'vlm:\r\n  # concurrency: 2\r\ngate:\r\n  threshold:\xa00.05\r\nnaming.vocabulary: "@names.txt"\r\n'
    )
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    settings = change(None, [str(tmp_path / "mine.yaml")])
    assert (settings.gate.threshold, settings.naming.vocabulary) == (0.05, "épée\nshield")

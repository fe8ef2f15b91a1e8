import shutil

import pytest

from tests import lakes

LOOKS = {
    "barrel": ("red", "can", 3),
    "tree": ("green", "ball", 1),
    "vase": ("blue", "box", 0.2),
    "banana": ("yellow", "can", 1),
}


@pytest.fixture(scope="session")
def _things(tmp_path_factory):
    folder = tmp_path_factory.mktemp("things")
    for name, (color, shape, stretch) in LOOKS.items():
        lakes.write_model(folder / "source" / f"{name}.glb", color, shape, stretch=stretch)
    shutil.copy(folder / "source" / "tree.glb", folder / "source" / "tree copy.glb")
    with pytest.MonkeyPatch.context() as monkeypatch:
        lakes.use_fake_models(monkeypatch)
        all_train = ("--set", "perception.instructions.test_share=0")
        lakes.trimarf(
            "run", folder / "source", "--lake", folder / "lake", *lakes.SMALL, *all_train
        ).succeeds()
    return folder


@pytest.fixture
def things(_things, tmp_path, models):
    """This test's own lake of four accepted objects and an exact copy, each named as its file is."""
    return shutil.copytree(_things / "lake", tmp_path / "things")


@pytest.fixture(scope="session")
def tiny_vlm(tmp_path_factory):
    from tests.models import checkpoints

    return checkpoints.qwen(tmp_path_factory.mktemp("vlm"))

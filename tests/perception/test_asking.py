"""`trimarf ask` without an adapter, with fake models."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from PIL import Image

from tests.lakes import COLORS, SMALL, trimarf, write_model
from tests.perception.decisions import decide
from trimarf_assets.ask import evidence
from trimarf_assets.ask.asking import Asker
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.geometry.workers import MeshWorkers
from trimarf_assets.perception.locating import sought


def forbid_mesh_work(monkeypatch):
    monkeypatch.setattr(MeshWorkers, "_schedule", lambda *args: pytest.fail("The file was read again."))


def test_a_file_is_drawn_once_and_its_name_is_not_told(tmp_path, models, monkeypatch):
    path = write_model(tmp_path / "secret teapot.glb", "red", "can")
    options = ("--lake", tmp_path / "none", *SMALL, "--set", "naming.hints=true")
    assert trimarf("ask", path, "What is it?", *options).succeeds().out == "It is a barrel.\n"
    assert not any("teapot" in turn for chat in models.vlm.chats for turn in chat.turns)
    forbid_mesh_work(monkeypatch)
    models.vlm.calls.clear()
    trimarf("ask", path.rename(tmp_path / "moved.glb"), "Is it round?", *options).succeeds()
    assert [chat.turns for chat in models.vlm.chats] == [("This is a barrel. Is it round?",)]
    assert not (tmp_path / "none").exists()


def test_an_object_is_answered_from_the_lake_under_its_reviewed_name(things, models, monkeypatch):
    forbid_mesh_work(monkeypatch)
    decide(things, "vase", "edit", "A blue urn.", "urn")
    answer = Asker(open_lake(things)).ask("vase", "Where is the handle?")
    assert (answer.used_points, answer.box, answer.picture) == (False, None, None)
    [chat] = models.vlm.chats
    assert chat.turns == ("This is an urn. Where is the handle?",) and len(chat.images) == 2


def test_a_files_doubtful_name_is_not_told_as_a_fact(tmp_path, models):
    path = write_model(tmp_path / "thing.glb", "red", "can")
    options = ("--lake", tmp_path / "none", *SMALL, "--set", "review.min_name_certainty=1")
    assert trimarf("ask", path, "What is it?", *options).succeeds().out.startswith("It may be a barrel")
    trimarf("ask", path, "Is it round?", *options).succeeds()
    assert models.vlm.chats[-1].turns == ("Is it round?",)


def test_mistakes_get_one_line(things, tmp_path):
    (tmp_path / "bad.glb").write_text("<html>404</html>")
    for subject, question, saying in (
        ("nothing", "What?", "no object in the lake"),
        ("vase", " ", "empty"),
        ("vase", "why " * 600, "2,000 characters"),
        (tmp_path, "What?", "is a folder"),
        (tmp_path / "bad.glb", "What?", "Error: "),
    ):
        trimarf("ask", subject, question, "--lake", things).fails(saying)
    trimarf("ask", "vase", "What?", "--lake", tmp_path / "none").fails("no lake")


def test_where_in_a_room_gives_the_box_in_the_files_units(tmp_path, models, monkeypatch):
    def block(low, high, color):
        mesh = trimesh.creation.box(bounds=(low, high))
        mesh.visual.vertex_colors = (*color, 255)
        return mesh

    barrel = (110, 0, 10), (118, 12, 18)
    room = [
        block((100, -0.2, 0), (150, 0, 50), (128, 128, 128)),
        block((100, 0, -0.2), (150, 25, 0), (128, 128, 128)),
        block(*barrel, COLORS["red"]),
        block((135, 0, 30), (143, 8, 38), COLORS["blue"]),
    ]
    trimesh.util.concatenate(room).export(path := tmp_path / "room.glb")
    monkeypatch.setattr(evidence, "_SCENE_POINTS", 15_000)
    options = (
        "--lake",
        tmp_path / "none",
        "--set",
        "views.size=96",
        "--json",
        "--picture",
        tmp_path / "a.png",
    )
    answer = json.loads(trimarf("ask", path, "Where is the barrel?", *options).succeeds().out)
    assert answer["box"] == pytest.approx(np.ravel(barrel), abs=1.5)
    picture = np.asarray(Image.open(io.BytesIO((tmp_path / "a.png").read_bytes())))
    rows, columns = np.nonzero((picture[:, -512:] == (0, 255, 60)).all(-1))
    assert rows.max() < 256 and columns.max() < 256  # from above, the barrel is at the back left
    forbid_mesh_work(monkeypatch)
    answer = json.loads(trimarf("ask", path, "Where is the banana?", *options).succeeds().out)
    assert answer["box"] is None and "Nothing" in answer["text"]


@pytest.mark.parametrize(
    ("question", "thing"),
    [
        ("where is the chair?", "chair"),
        ("Where's my Red sofa in this room", "red sofa"),
        ("Please find an armchair.", "armchair"),
        ("What is where?", None),
    ],
)
def test_what_a_question_seeks(question, thing):
    assert sought(question) == thing


def test_loading_it_imports_no_torch():
    code = "import sys, trimarf_assets.ask.asking; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

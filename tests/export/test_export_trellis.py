"""TRELLIS's layout, read as its toolkit and its data sets read it."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import trimesh
from PIL import Image

from tests.lakes import trimarf, write_model
from trimarf_assets.export.drawing import Drawer

DRAWN = ("--format", "trellis", "--renders", 3, "--render-size", 64)


def surface_seen(folder, frame):
    """The (n, 3) places and normals of a frame's pixels, in the world."""
    levels = np.asarray(Image.open(folder / frame["depth_path"]))
    rows, columns = np.nonzero(levels < 65535)
    depth = np.interp(levels[rows, columns], [0, 65535], [frame["depth"]["min"], frame["depth"]["max"]])
    x, y = ((np.array([columns, rows]) + 0.5) / len(levels) * 2 - 1) * np.tan(frame["camera_angle_x"] / 2)
    places = np.array(frame["transform_matrix"]) @ [x * depth, -y * depth, -depth, np.ones_like(depth)]
    return places[:3].T, np.asarray(Image.open(folder / frame["normal_path"]))[rows, columns] / 127.5 - 1


def test_its_filter_keeps_the_good_rows_and_each_file_has_one(shelf, tmp_path):
    shelf.correct("ball", quality="0.49")
    shelf.correct("can", quality="0.5")
    shelf.correct("boîte rouge", quality="1")
    shelf.describe("ball", sha256="a" * 64)
    shelf.describe("can", sha256="a" * 64)
    shelf.decide("can", "edit", '=A "tin",\n缶.')
    shelf.export(tmp_path / "out", "--format", "trellis").succeeds()
    rows = pd.read_csv(tmp_path / "out" / "metadata.csv")
    assert list(rows[rows.aesthetic_score >= 4.5].id) == ["boîte rouge", "can"] and not rows.rendered.any()
    assert rows.sha256.is_unique and rows.sha256[0] == "a" * 64
    assert json.loads(rows.captions[2]) == ['=A "tin",\n缶.']
    assert all((tmp_path / "out" / path).is_file() for path in rows.local_path)


def test_renders_agree_with_the_mesh_and_outlast_a_bad_file_and_a_crash(tmp_path, models, monkeypatch):
    files, out = tmp_path / "files", tmp_path / "out"
    write_model(files / "brick.glb", "red", "box", stretch=2.0)
    write_model(files / "spoilt.glb", "blue", "can")
    shutil.copy(files / "brick.glb", files / "copy.glb")
    glass = trimesh.creation.icosphere(2)
    look = trimesh.visual.material.PBRMaterial(baseColorFactor=(20, 200, 20, 128), alphaMode="BLEND")
    glass.visual = trimesh.visual.TextureVisuals(material=look)
    glass.export(files / "glass.glb")
    lake = ("--lake", tmp_path / "lake")
    trimarf("run", files, *lake, "--set", "views.size=96", "--set", "cloud.points=512").succeeds()
    (files / "spoilt.glb").write_text("no model")
    models.vlm.calls.clear()

    with monkeypatch.context() as patch:
        patch.setattr(Drawer, "deliver", lambda *arguments: (out / "no" / "room").touch())
        trimarf("export", out, *lake, "--all", *DRAWN).fails("room")
    (files / "brick.glb").unlink()  # so its views can only be those that were kept
    done = trimarf("export", out, *lake, "--all", *DRAWN, "--clouds").succeeds()
    assert "1 could not be drawn" in done.err and not models.vlm.calls
    assert not list(tmp_path.glob(".out*"))
    rows = pd.read_csv(out / "metadata.csv", index_col="id")
    assert rows.rendered.to_dict() == {"brick": True, "glass": True, "spoilt": False}

    folder = out / "renders" / rows.sha256["brick"]
    frames = json.loads((folder / "transforms.json").read_text())["frames"]
    half = np.array([0.25, 0.25, 0.5])
    assert trimesh.load(folder / "mesh.ply").bounds == pytest.approx(np.array([-half, half]), abs=1e-6)
    cloud = np.load(out / "clouds" / f"{rows.sha256['brick']}.npy")
    assert (np.abs(cloud[:, :3]) / half).max(axis=1) == pytest.approx(1, abs=1e-4) and len(frames) == 3
    for frame in frames:
        places, normals = surface_seen(folder, frame)
        assert (np.abs(places) / half).max(axis=1) == pytest.approx(1, abs=0.005)
        assert np.mean(np.abs((places / half * normals).sum(axis=1) - 1) < 0.02) > 0.98
        pixels = np.asarray(Image.open(folder / frame["file_path"]))
        assert pixels[..., 3].sum() / 255 == pytest.approx(len(places), rel=0.03)
        assert (pixels[pixels[..., 3] > 0][:, 0] > 120).all()  # no dark fringe
    clear = np.asarray(Image.open(out / "renders" / rows.sha256["glass"] / "000.png"))
    assert 128 <= clear[32, 32, 3] < 220 and clear[32, 32, :3].argmax() == 1 and clear[0, 0, 3] == 0

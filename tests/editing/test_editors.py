"""Refitting to an editor's views, and an editor behind an endpoint."""

import base64
import io
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from tests.endpoint_server import Server, error
from tests.geometry import builders
from tests.lakes import ROOT, sql, trimarf
from trimarf_assets.editing import edits, gaussians, splatting
from trimarf_assets.editing.fitting import FixedView, refit_colors, refit_shapes
from trimarf_assets.geometry.cameras import cameras, orbiting
from trimarf_assets.progress import unwatched

TRUCK = ROOT / "resources" / "samples" / "truck.glb"


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(gaussians, "COUNT", 4000)
    monkeypatch.setattr(edits, "VIEW_SIZE", 96)


def test_a_refit_reaches_25_db_on_views_that_it_was_not_given():
    scene = builders.load(TRUCK)
    before = gaussians.from_mesh(scene.parts, 8000)
    given, unseen = ([FixedView(before, c, 128) for c in cameras(scene, s)] for s in ("oblique8", "axis4"))
    after = refit_colors(before, given, [view.draw(before.colors)[..., [2, 0, 1]] for view in given])
    for view in unseen:
        wanted, inside = view.draw(before.colors)[..., [2, 0, 1]], view.cover.reshape(128, 128) > 0.5
        unedited, refitted = (((view.draw(g.colors) - wanted)[inside] ** 2).mean() for g in (before, after))
        assert -10 * np.log10(unedited) < 18 and -10 * np.log10(refitted) > 25


def test_a_near_gaussian_hides_a_far_one_and_both_ways_of_drawing_agree():
    ones = np.ones((2, 3), np.float32)
    places, colors = np.float32([[0.3, 0.3, -0.1], [0.3, 0.3, 0.1]]), np.float32([[1, 0, 0], [0, 0, 1]])
    two = gaussians.Gaussians(
        places, 0.15 * ones, np.eye(4, dtype="f4")[[0, 0]], ones[:, 0], colors, ones[:, 0]
    )
    camera = orbiting(0, 0)
    drawn = splatting.draw(splatting.Shapes.of(two), torch.tensor(colors), camera, 64).numpy()
    assert np.allclose(drawn[22, 41], (0, 0, 1), atol=0.05) and np.allclose(drawn[50, 14], 1)
    assert np.allclose(drawn, FixedView(two, camera, 64).draw(colors), atol=0.01)


def test_free_gaussians_follow_views_of_a_taller_object():
    low = gaussians.from_mesh(builders.load(TRUCK).parts, 1500)
    tall = replace(low, positions=low.positions * np.float32([1, 1.25, 1]))
    shots = [orbiting(around, 15) for around in (0, 90, 180, 270)]
    fitted = refit_shapes(
        low, shots, [FixedView(tall, c, 48).draw(tall.colors) for c in shots], 60, unwatched
    )
    wanted, *others = (FixedView(g, orbiting(45, 10), 48).draw(g.colors) for g in (tall, low, fitted))
    assert np.abs(others[1] - wanted).mean() < 0.7 * np.abs(others[0] - wanted).mean()


def red_to_blue(request):
    pixels = np.asarray(Image.open(io.BytesIO(request["image"])).resize((128, 128)))[..., ::-1]
    Image.fromarray(pixels).save(png := io.BytesIO(), "PNG")
    usage = {"input_tokens": 300, "output_tokens": 1000}
    return 200, {"data": [{"b64_json": base64.b64encode(png.getvalue()).decode()}], "usage": usage}, {}


@pytest.fixture
def ask(lake, tmp_path):
    [(barrel,)] = sql(lake, "SELECT object_id FROM captions WHERE caption LIKE '%red%'")

    def run(server, *more, subject=barrel):
        editor = ("--editor", "painter", "--editor-url", server.url)
        return trimarf(
            "edit", subject, "as by Monet", "--out", tmp_path / "a.glb", "--lake", lake, *editor, *more
        )

    return run


def test_an_endpoint_repaints_the_mesh_once_and_within_the_budget(ask, lake, tmp_path, monkeypatch):
    monkeypatch.setenv("PAINTER_KEY", "a-dummy-key")
    paying = ("--editor-price", 0.04, "--editor-key-env", "PAINTER_KEY")
    with Server(red_to_blue) as server:
        ask(server, "--set", "vlm.budget=0.1").fails("--editor-price")
        ask(server, "--set", "vlm.budget=0.1", *paying).fails("budget is spent")
        assert len(server.seen) == 2
        ask(server, "--set", "vlm.budget=1", *paying).succeeds()
    assert len(server.seen) == 8 and server.seen[0].headers["authorization"] == "Bearer a-dummy-key"
    assert server.seen[0].request["prompt"].startswith(b"as by Monet. Keep")
    assert sql(lake, "SELECT round(sum(cost), 2), sum(output_tokens) FROM spending") == [(0.32, 8000)]
    colors = np.array(list(builders.surface_colors(builders.load(tmp_path / "a.glb"))))
    assert np.allclose(np.quantile(colors, [0.05, 0.95], axis=0), (79, 79, 239), atol=20)


def test_a_takedown_finds_the_replies_from_before_the_file_was_in_the_lake(ask, lake, tmp_path):
    file = builders.Gltf()
    file.shape(builders.chair(), material=file.material((0.1, 0.2, 0.6, 1)))
    chair = file.save(tmp_path / "latecomer.glb")

    def replies():
        with closing(sqlite3.connect(lake / "replies" / "replies.sqlite")) as db:
            return db.execute("SELECT count(*) FROM replies").fetchone()[0]

    with Server(red_to_blue) as server:
        ask(server).succeeds()
        ask(server, subject=chair).succeeds()
    assert replies() == 16
    trimarf("run", chair, "--lake", lake, "--until", "renders").succeeds()
    assert (
        "source files are left alone" in trimarf("remove", "latecomer", "--lake", lake, "-y").succeeds().err
    )
    assert replies() == 8 and chair.exists()


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((200, {"data": [{"url": "elsewhere"}]}, {}), "no picture as `b64_json`"),
        (
            error(400, "Your request was rejected by the safety system. (moderation_blocked)"),
            "declined 8 of 8",
        ),
        (error(404, "No such model"), "No such model"),
    ],
)
def test_an_endpoints_faults_are_named(ask, reply, message):
    with Server(lambda request: reply) as server:
        ask(server).fails(message)

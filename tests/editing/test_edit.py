"""`trimarf edit` without an image editor. The fake encoder can't see parts, so their names place them."""

import hashlib
import json

import numpy as np
import pytest
import trimesh
from PIL import Image

from tests.geometry import builders
from tests.lakes import SMALL, sql, trimarf
from trimarf_assets.editing import cuts
from trimarf_assets.editing.mesh import Mesh
from trimarf_assets.geometry.provenance import provenance_in
from trimarf_assets.geometry.scene import Part


@pytest.fixture
def chair(tmp_path, monkeypatch, models):
    monkeypatch.chdir(tmp_path)
    file = builders.Gltf()
    file.json["asset"]["copyright"] = "© Ada"
    file.shape(builders.chair(), material=file.material((0.1, 0.2, 0.6, 1)))
    return file.save(tmp_path / "chair.glb")


def test_the_seat_alone_changes_and_the_object_keeps_its_place(chair, tmp_path):
    done = trimarf("edit", chair, "make the seat red", "--out", "new/red.glb").succeeds()
    assert done.out.split() == ["new/red.glb", "new/red.glb.png"]
    assert provenance_in((tmp_path / "new/red.glb").read_bytes()).credit == "© Ada"
    rest, seat = sorted(trimesh.load("new/red.glb").geometry.values(), key=lambda mesh: -len(mesh.faces))
    assert np.allclose(seat.bounds, [[-0.5, 0.95, -0.5], [0.5, 1.05, 0.5]], atol=1e-4)
    assert (len(seat.faces), len(rest.faces)) == (12, 60)
    assert np.allclose(seat.visual.material.baseColorFactor[:3], (200, 2, 2), atol=3)
    assert np.allclose(rest.visual.material.baseColorFactor[:3], (26, 51, 153), atol=1)
    before, after = np.split(np.asarray(Image.open("new/red.glb.png"), int), 2)
    assert 0.1 < (np.abs(after - before).max(2) > 30).sum() / (before.min(2) < 250).sum() < 0.45
    assert not (tmp_path / "lake").exists()


def test_a_moulded_shell_is_cut_where_its_seat_turns_into_its_back():
    bend = np.linspace(0, np.pi / 2, 13)
    profile = [(0, z) for z in np.linspace(1, 0.1, 10)]
    profile += [(0.2 - 0.2 * np.cos(angle), -0.2 * np.sin(angle)) for angle in bend]
    profile += [(y, -0.2) for y in np.linspace(0.3, 1.2, 10)]
    vertices = [(x, y, z) for y, z in profile for x in np.linspace(-0.5, 0.5, 11)]
    squares = [n for n in range(len(vertices) - 11) if n % 11 < 10]
    faces = [face for n in squares for face in ((n, n + 1, n + 12), (n, n + 12, n + 11))]
    shell = trimesh.Trimesh(vertices, faces)
    heights = shell.triangles_center[:, 1]
    for axis in (1, 2):
        units = cuts.at_turn(as_mesh(shell), [np.arange(len(faces))], axis)
        [seat], [back] = set(units[heights < 0.01]), set(units[heights > 0.2])
        assert seat != back


def as_mesh(shape):
    return Mesh([Part(np.float32(shape.vertices), np.array(shape.faces), None)])


def test_what_a_cut_leaves_apart_is_no_one_unit():
    ring = trimesh.creation.torus(1, 0.1)
    arch = ring.submesh([ring.triangles_center[:, 1] > 0], append=True)
    units = cuts.at_turn(as_mesh(arch), [np.arange(len(arch.faces))], 1)
    x = arch.triangles_center[:, 0]
    assert len(set(units)) == 3 and units[x.argmin()] != units[x.argmax()]


def test_the_outer_half_of_what_sticks_out_is_a_unit_apart_from_the_body():
    turn = np.linspace(0, np.pi - 0.15, 30)
    profile = [
        *zip(np.sin(turn), -np.cos(turn), strict=True),
        *((0.15, h) for h in np.linspace(1.1, 2.5, 15)),
    ]
    pan = trimesh.creation.revolve([*profile, (0, 2.5)], sections=24)
    units, along = cuts.at_necks(as_mesh(pan), [np.arange(len(pan.faces))]), pan.triangles_center[:, 2]
    [handle] = set(units[along > 1.75])
    assert handle not in units[along < 0.9]


def test_rear_legs_that_go_on_to_be_the_back_end_at_the_seat():
    def post(x, z, height):
        return trimesh.creation.box(bounds=[(x, 0, z), (x + 0.1, height, z + 0.1)]).subdivide_to_size(0.1)

    posts = [post(x, z, height) for x in (0, 0.9) for z, height in ((0, 2), (0.9, 1))]
    chair = trimesh.util.concatenate([*posts, trimesh.creation.box(bounds=[(0.1, 1, 0.1), (1, 1.1, 1)])])
    legs, heights = cuts.standing(as_mesh(chair)), chair.triangles_center[:, 1]
    assert legs[heights < 0.9].all() and not legs[heights > 1.05].any()


def test_each_clause_changes_its_own_part(chair):
    trimarf("edit", chair, "make the seat gold and the rest oak", "--out", "a.glb").succeeds()
    seat, rest = sorted(
        builders.load(chair.with_name("a.glb")).parts, key=lambda part: -part.material.metallic
    )
    assert (len(seat.indices), seat.material.metallic, seat.material.color_map) == (12, 1, None)
    assert rest.material.color_map.picture.pixels(256)[..., 0].std() > 3


def test_a_texture_keeps_its_light_and_dark_and_a_named_colour_changes_alone(tmp_path, models):
    file = builders.Gltf()
    quarters = [(20, 20, 220), (10, 10, 120), (230, 220, 10), (20, 180, 20)]
    file.square(file.material(texture=file.texture(builders.picture(colors=quarters))))
    path, out = file.save(tmp_path / "square.glb"), tmp_path / "out.glb"
    trimarf("edit", path, "make the blue parts red", "--out", out, "--lake", tmp_path / "none").succeeds()
    light, dark, *others = builders.quarters(builders.load(out))
    assert light[0] > dark[0] + 20 > 5 * max(*light[1:], *dark[1:]) and others == quarters[2:]
    trimarf("edit", path, "make the pink parts red", "--out", out).fails("Nothing of the object fits")


def test_splats_stand_as_the_mesh_did(chair):
    trimarf(
        "edit", chair, "make the backrest green", "--out", "a.ply", "--credit", "end_header ascii"
    ).succeeds()
    [points] = builders.load(chair.with_name("a.ply")).parts
    is_green = points.colors[:, 1] > points.colors[:, 2]
    assert points.positions[is_green, 1].min() > -0.05 and points.positions[~is_green, 1].max() < 0.1
    assert provenance_in(chair.with_name("a.ply").read_bytes()).credit == "end_header ascii"


def test_mistakes_are_named_and_nothing_is_written(chair, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    (tmp_path / "bad.glb").write_bytes(b"no model")
    for arguments, message in [
        ((chair, "make the legs longer", "--out", "a.glb"), "needs an image editor"),
        ((chair, "make it red", "--out", "a.obj"), "must be a .glb"),
        ((chair, "make it red", "--out", chair), "is no earlier result"),
        ((chair, "make it red", "--out", "~/chair.glb"), "is no earlier result"),
        ((chair, "make it red", "--out", "chair.glb/a.glb"), "is no folder"),
        ((chair, "make it red", "--out", "s3://bucket/a.glb"), "on this machine"),
        ((chair, "make it red", "--out", "a.glb", "--steps", 9), "--steps needs --reshape"),
        ((chair, " ", "--out", "a.glb"), "empty"),
        ((chair, "make it red", "--out", "a.glb", "--reshape"), "needs --editor"),
        ((chair, "make the seat red", "--out", "a.glb", "--choice", 99), "--choice"),
        (("absent.glb", "make it red", "--out", "a.glb"), "no file"),
        (("bad.glb", "make it red", "--out", "a.glb"), "Can't read bad.glb"),
    ]:
        trimarf("edit", *arguments).fails(message)
    assert not list(tmp_path.glob("a.*"))


def test_results_keep_the_licence_in_a_lake_and_a_takedown_lists_them(chair, tmp_path):
    (tmp_path / "list.csv").write_text("path,license,credit\nchair.glb,CC-BY-4.0,Zoë\n", encoding="utf-8")
    trimarf("run", "list.csv", *SMALL).succeeds()
    trimarf("edit", "chair", "make it red", "--out", "made/red.glb").succeeds()
    trimarf("edit", "made/red.glb", "make it green", "--out", "made/green.glb").succeeds()
    assert "Zo\\u00eb, CC-BY-4.0" in (tmp_path / "made/green.glb").read_bytes().decode("latin-1")
    for _ in range(2):  # the second run reads no file
        trimarf("run", "made").succeeds()
    made = "SELECT source_id, license, caption, metadata FROM captions NATURAL JOIN objects"
    green, red = sql("lake", f"{made} WHERE source_id <> 'chair' ORDER BY 1")
    assert (green[1], red[1]) == ("CC-BY-4.0",) * 2 and "green" in green[2] and "red" in red[2]
    assert json.loads(red[3]) == {
        "made_from": hashlib.sha256(chair.read_bytes()).hexdigest(),
        "made_by": "siglip-base-patch16-224",
        "made_as": "make it red",
        "made_license": "CC-BY-4.0",
        "made_credit": "Zoë",
    }
    listed = trimarf("remove", "chair", "--yes").succeeds().err
    assert listed.count("was made from it") == 2 and "green.glb" in listed

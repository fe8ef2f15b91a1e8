import numpy as np
import pytest
import trimesh

from tests.geometry.builders import chair, write
from tests.lakes import SMALL, sql, trimarf
from trimarf_assets.engine.one_file import stage_rows
from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.upright import SIDES, rotation
from trimarf_assets.settings.changes import change
from trimarf_assets.shipped import RESOURCES


def stored(path, shape, up="y", front=None):
    turn = np.eye(4)
    turn[:3, :3] = rotation(up, front).T
    shape.copy().apply_transform(turn).export(path)
    return path


def sample(name):
    return trimesh.load_scene(RESOURCES / "samples" / f"{name}.glb")


def rows_of(path, *pairs, until=("orientations",)):
    return stage_rows(path, change(None, [], ["views.size=64", "cloud.points=512", *pairs]), until)


def found(path, *pairs):
    return rows_of(path, *pairs)["orientations"].select("up_axis", "front", "front_status").row(0)


@pytest.mark.parametrize(
    ("kind", "up", "front"),
    [("glb", "y", "z"), ("glb", "y", "-x"), ("obj", "y", "-z"), ("obj", "z", "-y"), ("stl", "y", "x")],
)
def test_the_real_encoder_finds_up_and_front(tmp_path, kind, up, front):
    assert found(stored(tmp_path / f"a.{kind}", sample("chair"), up, front)) == (up, front, "found")


@pytest.mark.parametrize("name", ["tree", "mushroom"])
def test_what_has_no_front_is_not_turned(tmp_path, name):
    assert found(stored(tmp_path / "a.glb", sample(name), front="x")) == ("y", None, "none")


def test_views_and_cloud_are_the_same_however_the_file_is_turned(tmp_path):
    first, second = (
        rows_of(stored(tmp_path / f"{up}.stl", sample("chair"), up, "x"), until=["renders", "point_clouds"])
        for up in "yz"
    )
    for rows in (first, second):
        xyz = np.frombuffer(rows["point_clouds"]["xyz"][0], "<f4").reshape(-1, 3)
        assert xyz[xyz[:, 1] > 0.4, 2].max() < 0  # The backrest is behind.
        assert rows["renders"]["up_guessed"].all()
    assert first["renders"]["coverage"].to_list() == pytest.approx(second["renders"]["coverage"].to_list())


def test_a_declared_axis_is_the_only_one_tried(tmp_path, models):
    rows = rows_of(stored(tmp_path / "a.glb", chair(), "z"))
    assert set(rows["trial_views"].select("up", "front").rows()) == {("y", side) for side in SIDES["y"]}
    assert rows["orientations"].select("up_axis", "up_guessed", "up_confidence").row(0) == ("y", False, None)


@pytest.mark.parametrize(
    ("kind", "pairs", "expected"),
    [
        ("obj", ["mesh.up=-x", "mesh.front=y"], ("-x", "y", "given")),
        ("obj", ["mesh.front=-y"], ("z", "-y", "given")),
        ("glb", ["mesh.front=-y"], ("y", None, "file")),
        ("glb", ["mesh.front=file"], ("y", None, "file")),
        ("glb", ["views.set=scene"], ("y", None, "file")),
    ],
)
def test_settings_that_leave_nothing_to_guess_need_no_model(tmp_path, models, kind, pairs, expected):
    models.orientation = None
    assert found(stored(tmp_path / f"a.{kind}", chair()), *pairs) == expected


def test_the_front_must_lie_across_the_up_axis():
    with pytest.raises(TrimarfError, match="can't face -z while z is up"):
        change(None, [], ["mesh.up=z", "mesh.front=-z"])


def test_a_bad_file_fails_once_and_a_new_front_turns_the_rest(tmp_path, models):
    (source := tmp_path / "source").mkdir()
    stored(source / "chair.glb", chair())
    write(source / "empty.obj", "")
    lake = tmp_path / "lake"
    for front in ("z", "x"):
        trimarf("run", source, "--lake", lake, *SMALL, "--set", f"mesh.front={front}", "--yes")
        [(transform,)] = sql(lake, "SELECT any_value(transform) FROM renders")
        assert np.array_equal(np.sign(np.reshape(transform, (4, 4))[:3, :3]), rotation("y", front))
    assert sql(lake, "SELECT count(*) FROM failures") == [(1,)]

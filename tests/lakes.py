"""Small sources and lakes for tests, made through the command line with fake models.

`python -m tests.lakes ARGUMENTS` is `trimarf ARGUMENTS` with those models, for tests that need a process.
"""

import contextlib
import io
import json
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from trimarf_assets import cli

ROOT = Path(__file__).parents[1]
COMMAND = (sys.executable, "-m", "tests.lakes")
SMALL = ("--set", "views.size=96", "--set", "cloud.points=512", "--set", "gate.threshold=0.2")
COLORS = {"red": (220, 20, 20), "green": (20, 180, 20), "blue": (20, 20, 220), "yellow": (230, 220, 10)}


def use_fake_models(monkeypatch):
    from tests.fakes import FakeModels
    from trimarf_assets.api import files
    from trimarf_assets.engine import head_start, tools, waves
    from trimarf_assets.models import loading, revisions

    models = FakeModels()
    monkeypatch.setattr(revisions, "revision_of", lambda model: f"fake-{model.model}")
    monkeypatch.setattr(revisions, "fetch", lambda model: None)
    for module in (files, tools):
        monkeypatch.setattr(module, "release_mesh_workers", lambda: None)  # they take seconds to start
    monkeypatch.setattr(head_start, "libraries", lambda *wanted: [])
    monkeypatch.setattr(head_start, "load_built_in", lambda *wanted: [])
    monkeypatch.setattr(waves, "has_accelerator", lambda: False)
    monkeypatch.setattr(tools, "local_vlm", lambda *settings: models.vlm)
    for name in ("image_text", "query_text", "orientation", "sentence", "cloud"):
        monkeypatch.setattr(loading.Encoders, name, property(lambda self, name=name: getattr(models, name)))
    return models


def model_bytes(color="red", shape="box", stretch=1.0):
    import trimesh

    shapes = {
        "box": trimesh.creation.box,
        "ball": lambda: trimesh.creation.icosphere(2),
        "can": lambda: trimesh.creation.cylinder(0.4, 1),
    }
    mesh = shapes[shape]().apply_scale((1, stretch, 1))
    mesh.visual.vertex_colors = (*COLORS.get(color, color), 255)
    return mesh.export(file_type="glb")


def write_model(path, *look, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model_bytes(*look, **options))
    return path


def catalog(lake, *sources, limit=None, settings=()):
    """Without Dagster, which is quicker. Returns how many objects are new or changed."""
    from trimarf_assets.engine.configure import Change
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.sources.catalog import update_catalog
    from trimarf_assets.sources.spec import parse
    from trimarf_assets.sources.survey import Survey

    opened, specs = open_lake(lake), [parse(str(source)) for source in sources]
    Change(opened, pairs=settings).apply()
    return update_catalog(lambda: Survey(opened, opened.state(), specs, limit)).objects


def survey(lake, *sources, **options):
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.sources.spec import parse
    from trimarf_assets.sources.survey import Survey

    opened = open_lake(lake)
    return Survey(opened, opened.state(), [parse(str(source)) for source in sources], **options)


def work(lake, until=None):
    """Bring the stages up to date without Dagster, which is quicker."""
    from trimarf_assets.engine.lakes import STAGES, open_lake
    from trimarf_assets.engine.planner import Planner, needed_for
    from trimarf_assets.engine.runner import Runner
    from trimarf_assets.progress import unwatched

    planner = Planner(opened := open_lake(lake), needed_for(*filter(None, [until])))
    for todo in filter(None, map(planner.work, planner.waiting())):
        for stage in todo.stages:
            Runner(opened, STAGES[stage], todo.batch, "test", unwatched).run()


def remove(lake, *names):
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.engine.removal import Removal

    Removal(open_lake(lake), [str(name) for name in names]).apply(lambda *history: None)


def write_files(folder, *paths):
    """Each holds its own path. That will do for the catalog."""
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(path)
    return folder


def write_source(folder):
    write_model(folder / "boîte rouge.glb", "red", "box")
    write_model(folder / "ball.glb", "green", "ball")
    write_model(folder / "more" / "can.glb", "blue", "can")
    (folder / "broken.glb").write_text("<!DOCTYPE html><html><body>404 Not Found</body></html>")
    return folder


@dataclass
class Result:
    code: int
    out: str
    err: str

    def succeeds(self):
        assert self.code == 0, self.err
        return self

    def fails(self, saying):
        assert self.code != 0, self.err
        assert saying in self.err.splitlines()[-1] and "Traceback" not in self.err, self.err
        return self


def trimarf(*arguments):
    out, err = io.StringIO(), io.StringIO()
    handler = signal.getsignal(signal.SIGTERM)
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        patch.setattr(sys, "argv", ["trimarf", *map(str, arguments)])
        patch.setattr(sys, "stdin", io.StringIO())
        with pytest.raises(SystemExit) as ended:
            cli.dispatch()
    signal.signal(signal.SIGTERM, handler)
    return Result(ended.value.code or 0, out.getvalue(), err.getvalue())


def sql(lake, query):
    """The rows as tuples."""
    result = trimarf("sql", query, "--lake", lake, "--format", "json").succeeds()
    return [tuple(row.values()) for row in json.loads(result.out)]


def files_of(folder):
    """To tell whether anything was written."""
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*") if path.is_file()}


if __name__ == "__main__":
    use_fake_models(pytest.MonkeyPatch())
    cli.main()

"""Lakes that earlier releases wrote open whole, and take new stages, columns and recipes."""

import json
import multiprocessing
import os
import random
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import duckdb
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import trimarf_assets
from tests.fakes import color_in
from tests.frozen import CAPTIONS, FROZEN, thaw
from tests.lakes import ROOT, files_of, sql, trimarf, write_model
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.counts import count_partitions
from trimarf_assets.engine.lakes import ALL_STAGES, LAYOUT, STAGES, open_lake
from trimarf_assets.engine.runner import Runner
from trimarf_assets.lake import query
from trimarf_assets.lake.delta import read_small
from trimarf_assets.lake.layout import Layout
from trimarf_assets.lake.schemas import SETTINGS
from trimarf_assets.lake.store import Lake
from trimarf_assets.lake.table import BOOL
from trimarf_assets.lake.upgrade import upgrade
from trimarf_assets.progress import unwatched
from trimarf_assets.settings.calibrations import calibrated
from trimarf_assets.settings.changes import change
from trimarf_assets.stages import stage

ADDED = ["shapes", "trait_scores"]
"""The stages that no frozen lake has. They ask no VLM and open no file."""
REDONE = f"FROM pending WHERE stage NOT IN {ADDED}"
NEW_STAGE = '''
from trimarf_assets.lake.table import INT
from trimarf_assets.stages import stage


@stage(reads=["gated_captions"], columns={"words": (INT, "In the caption.")})
def lengths(objects, tools):
    """How long each caption is."""
    return [{"words": len(subject.rows("gated_captions")[0]["caption"].split())} for subject in objects]
'''
RUN_WITHOUT_A_VLM = """
import sys, pytest, tests.lakes, trimarf_assets
models = tests.lakes.use_fake_models(pytest.MonkeyPatch())
trimarf_assets.run(sys.argv[1], lake=sys.argv[2])
assert not models.vlm.calls
db = trimarf_assets.connect(sys.argv[2])
assert db.sql("SELECT count(mood), count(*) FROM review_flags").fetchall() == [(0, 4)]
assert not db.sql("FROM pending").fetchall()
keys = trimarf_assets.build_definitions(sys.argv[2]).resolve_asset_graph().get_all_asset_keys()
assert ("lengths",) in {tuple(key.path) for key in keys}
"""


@pytest.fixture
def old(tmp_path, models):
    """With an edit, a rejection, a rating, a takedown, paragraphs and a broken file, beside its source."""
    return thaw("0.2.0", tmp_path)


def stored_rows(lake):
    """By table, as any Delta reader sees them."""
    names = [path.name for path in lake.iterdir() if (path / "_delta_log").exists()]
    return {name: read_small(DeltaTable(lake / name)) for name in names}


def assert_kept(before, lake):
    """The catalog is left out, as the source has moved."""
    after = stored_rows(lake)
    for name in before.keys() - {"objects", "sources", "duplicates"}:
        for row in before[name]:
            assert any(row.items() <= now.items() for now in after[name]), name


def set_stored(lake, change_values):
    """Add a row of settings, as the release that wrote the lake would have."""
    row = open_lake(lake).last_settings()
    change_values(values := json.loads(row["settings"]))
    row |= {"number": row["number"] + 1, "settings": json.dumps(values)}
    snapshot = DeltaTable(lake / "settings")

    write_deltalake(
        snapshot, pa.Table.from_pylist([row], pa.schema(snapshot.schema().to_arrow())), mode="append"
    )


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "0.3.0"])
def test_a_frozen_lake_reads_the_same_before_and_after_its_upgrade(tmp_path, models, release):
    lake = thaw(release, tmp_path)
    files, rows, captions = files_of(lake), stored_rows(lake), sql(lake, CAPTIONS)
    assert len(captions) == len({row["object_id"] for row in rows["gated_captions"]}) > 0
    assert sql(lake, REDONE) == []
    for name in LAYOUT.tables:
        sql(lake, f"FROM {name}")
    for command in (["status"], ["settings"], ["export", tmp_path / "out.jsonl", "--all"]):
        trimarf(*command, "--lake", lake).succeeds()
    shell = duckdb.connect().execute(trimarf("views", "--lake", lake).succeeds().out)
    assert shell.sql(CAPTIONS).fetchall() == trimarf_assets.connect(lake).sql(CAPTIONS).fetchall() == captions
    assert {path: time for path, time in files_of(lake).items() if path.name != "out.jsonl"} == files

    upgrade(open_lake(lake))
    assert_kept(rows, lake)
    assert sql(lake, CAPTIONS) == shell.sql(CAPTIONS).fetchall() == captions
    assert sql(lake, REDONE) == []
    for name, table in LAYOUT.tables.items():
        assert {field.name for field in DeltaTable(lake / name).schema().fields} >= set(table.schema.names)
    files = files_of(lake)
    upgrade(open_lake(lake))
    assert files_of(lake) == files


def test_a_stage_in_one_new_file_and_a_new_column_cost_only_the_new_work(old, tmp_path):
    release = tmp_path / "release"
    package = shutil.copytree(ROOT / "trimarf_assets", release / "trimarf_assets")
    for name in ("resources", "sql", "dbt_like", "tests"):
        (release / name).symlink_to(ROOT / name)
    (package / "stages" / "lengths.py").write_text(NEW_STAGE)
    flags = package / "stages" / "review_flags.py"
    flags.write_text(flags.read_text().replace("columns={", 'columns={"mood": (TEXTS, "New."), ', 1))
    before = stored_rows(old)
    command = [sys.executable, "-c", RUN_WITHOUT_A_VLM, tmp_path / "models", old]
    subprocess.run(command, cwd=release, env=os.environ | {"PYTHONPATH": str(release)}, check=True)

    assert_kept(before, old)
    after = stored_rows(old)
    grown = {name for name, rows in after.items() if len(rows) > len(before.get(name, []))}
    assert grown - {"duplicates"} == {*ADDED, "groups", "lengths", "settings"}
    assert [row["words"] for row in after["lengths"]] == [7] * 4
    assert all(len(before[name]) > 0 for name in ("review_decisions", "ratings", "removals", "descriptions"))
    assert sql(old, CAPTIONS) == FROZEN  # the object that was taken down is still in the source


def test_old_rows_count_as_done_and_new_objects_get_the_present_recipe(old, tmp_path, models):
    trimarf("run", tmp_path / "models", "--lake", old, "--until", "descriptions").succeeds()
    assert not models.vlm.calls and sql(old, CAPTIONS) == FROZEN
    assert sql(old, "SELECT count(*) FROM descriptions") == [(3,)]
    write_model(tmp_path / "models" / "new.glb", "red", "ball")
    trimarf("run", "--lake", old).succeeds()
    fresh = "SELECT DISTINCT source_id FROM renders JOIN objects USING (object_id) WHERE recipe <> result"
    assert sql(old, fresh) == [("new",)] and sql(old, "FROM pending") == []


@pytest.mark.parametrize("pair", ["scoring.alpha=0.5", "gate.enabled=false", "review.min_name_certainty=0.1"])
def test_present_stages_work_on_old_rows_without_the_vlm(old, models, pair):
    trimarf("run", "--lake", old, "--set", pair, "--yes").succeeds()
    assert not models.vlm.calls and not sql(old, "FROM pending")
    rows = sql(old, "SELECT caption, short_caption, tags FROM gated_captions")
    assert len(rows) == 4 and all(map(all, rows))


def test_a_change_that_is_taken_back_redoes_nothing(old, models):
    def set_samples(number):
        trimarf(
            "run", "--lake", old, "--set", f"dialogue.samples={number}", "--until", "objects", "--yes"
        ).succeeds()
        return sql(old, "SELECT count(*) FROM pending WHERE stage = 'candidate_captions'")

    trimarf("run", old.parent / "models", "--lake", old, "--until", "objects").succeeds()
    assert (set_samples(2), set_samples(3)) == ([(4,)], [(0,)])


def test_the_upgrade_replaces_old_defaults_keeps_the_users_values_and_drops_retired_keys(old):
    set_stored(old, lambda values: values["review"].update(retired=1, min_name_certainty=0.25))
    settings = open_lake(old).settings()
    usual = calibrated(change(None))
    assert (settings.dialogue.samples, settings.views.size, settings.gate.threshold) == (3, 96, 0.2)
    assert settings.review.min_name_certainty == 0.25 and settings.vlm.revision.startswith("fake-")
    assert (settings.naming, settings.dialogue.turns) == (usual.naming, usual.dialogue.turns)
    upgrade(open_lake(old))
    assert "retired" not in open_lake(old).last_settings()["settings"]


def test_a_lake_of_a_later_release_is_refused_by_name(lake):
    row = open_lake(lake).last_settings() | {"number": 99, "release": "99.0"}
    open_lake(lake).append(SETTINGS, pa.Table.from_pylist([row], SETTINGS.schema))
    trimarf("run", "--lake", lake).fails("release 99.0")


def upgrade_when_told(lake, ready, go):
    opened = open_lake(lake)
    opened.state()
    ready.release()
    go.wait()
    upgrade(opened)


@pytest.mark.skipif(os.name != "posix", reason="forks and kills processes")
def test_upgraders_may_be_killed_and_may_race(old):
    before, dice = stored_rows(old), random.Random(0)
    context = multiprocessing.get_context("forkserver")

    def start(count):
        ready, go = context.Semaphore(0), context.Event()
        processes = [context.Process(target=upgrade_when_told, args=(old, ready, go)) for _ in range(count)]
        for process in processes:
            process.start()
        assert all(ready.acquire(timeout=120) for _ in processes)
        go.set()
        return processes

    for _ in range(4):
        [victim] = start(1)
        time.sleep(dice.uniform(0.005, 0.03))
        victim.kill()
        victim.join()
        assert sql(old, CAPTIONS) == FROZEN
    racers = start(3)
    for racer in racers:
        racer.join()
    assert [racer.exitcode for racer in racers] == [0] * 3
    assert_kept(before, old)
    assert open_lake(old).state().is_stored and sql(old, REDONE) == []
    assert sql(old, "SELECT list(format_version ORDER BY number) FROM settings") == [([1, 2],)]


def test_a_stage_redone_with_the_same_result_redoes_nothing_after_it(lake, models):
    later = "SELECT stage, object_id, run_id FROM stg_stage_rows WHERE stage <> 'renders' ORDER BY ALL"
    before = sql(lake, later)
    again = ("run", "--lake", lake, "--set", "versions.renders=2")
    assert "3 objects at most" in trimarf(*again).fails("--yes").err
    trimarf(*again, "--yes").succeeds()
    assert sql(lake, later) == before and not models.vlm.calls
    assert sql(lake, "FROM pending") == []
    assert sql(lake, "SELECT count(DISTINCT run_id) FROM stg_stage_rows WHERE error IS NULL") == [(2,)]


def test_a_new_setting_at_its_default_changes_no_fingerprint():
    settings = change(None)

    class Wider(type(settings.review)):
        new: int = 1

    def digest(**more):
        review = Wider(**settings.review.model_dump(), **more)
        return STAGES["review_flags"].digest(settings.model_copy(update={"review": review}))

    assert STAGES["review_flags"].digest(settings) == digest() != digest(new=2)


def test_a_later_release_redoes_old_rows_on_request_and_only_where_the_result_changes(lake, models):
    """It puts a stage before the flags, and draws the green object otherwise."""

    @stage(reads=["gated_captions"], columns={"fine": (BOOL, "New.")})
    def checks(objects, tools):
        return [{"fine": True} for _ in objects]

    def draw(objects, tools):
        for rows in tools.meshes(objects, tools.settings.views):
            is_green = isinstance(rows, list) and color_in(rows[0]["image"]) == "green"
            yield [row | {"image": row["image"] + b"\0"} for row in rows] if is_green else rows

    flags, stages = STAGES["review_flags"], dict(ALL_STAGES)
    stages["renders"] = replace(stages["renders"], compute=draw, workers=None, version=99)
    reading = replace(flags.table, reads=(*flags.table.reads, "checks"))
    del stages["review_flags"]
    stages |= {"checks": checks, "review_flags": replace(flags, table=reading)}
    later = Lake(lake, Layout(stages.values()))

    def pending():
        return dict(
            query.connect(later).execute("SELECT stage, count(*) FROM pending GROUP BY ALL").fetchall()
        )

    upgrade(later)
    [(batch, count)] = count_partitions(later).items()
    assert pending() == {} and {name for name, old in count.old.items() if old} == {"renders", "review_flags"}
    assert Change(later, redo=["renders"]).redone == 3 and Change(later, redo=["review_flags"]).redone == 0

    upgrade(later, redo=["renders"])
    for name in ("renders", "view_embeddings", "candidate_captions"):
        Runner(later, stages[name], batch, "test", unwatched).run()
    assert {color_in(chat.images[0]) for chat in models.vlm.chats} == {"green"}
    assert pending()["checks"] == 1
    upgrade(later, redo=["review_flags"])
    assert (pending()["checks"], pending()["review_flags"]) == (3, 3)


def test_drawing_a_frozen_lake_again_asks_the_vlm_only_about_pictures_that_changed(old, models):
    def pictures():
        return dict(
            sql(old, "SELECT object_id, md5(list(image ORDER BY view)::TEXT) FROM renders GROUP BY 1")
        )

    before, again = pictures(), ("run", old.parent / "models", "--lake", old, "--redo", "renders")
    assert "trimarf run --redo all" in trimarf("status", "--lake", old).out
    assert "Time: about" in trimarf(*again).fails("--yes").err
    trimarf(*again, "--set", "mesh.front=file", "--yes").succeeds()
    changed = {(object_id,) for object_id, after in pictures().items() if after != before[object_id]}
    assert set(sql(old, "SELECT object_id FROM candidate_captions WHERE recipe <> result")) == changed
    assert sql(old, "SELECT count(size_m), count(*) FROM renders") == [(16, 16)]
    assert sql(old, "FROM pending") == [] and sql(old, CAPTIONS)[0] == FROZEN[0]

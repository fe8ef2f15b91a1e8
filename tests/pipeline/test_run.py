import importlib.util
import shutil
import subprocess
import sys
import time

import pytest

from tests.lakes import ROOT, SMALL, files_of, sql, trimarf, write_model, write_source
from trimarf_assets.engine import head_start, tools
from trimarf_assets.engine.lakes import STAGES, open_lake
from trimarf_assets.errors import TrimarfError
from trimarf_assets.sources import catalog

NAMES = "SELECT source_id, name, status FROM captions ORDER BY 1"


def stages_written_last(lake):
    last = "SELECT arg_max(run_id, updated_at) FROM stg_stage_rows"
    rows = "SELECT DISTINCT stage, source_id FROM stg_stage_rows JOIN objects USING (object_id)"
    return set(sql(lake, f"{rows} WHERE run_id = ({last})"))


def test_every_object_is_captioned_or_has_failed(lake):
    assert sql(lake, NAMES) == [
        ("ball", "tree", "accepted"),
        ("boîte rouge", "barrel", "accepted"),
        ("can", "vase", "accepted"),
    ]
    [(source_id, reason)] = sql(lake, "SELECT source_id, reason FROM failures")
    assert source_id == "broken" and "HTML" in reason
    assert sql(lake, "FROM pending") == []


def test_a_second_run_writes_nothing_and_loads_neither_dagster_nor_a_model(lake, source):
    before = files_of(lake)
    command = [sys.executable, "-X", "importtime", "-m", "trimarf_assets", "run", source, "--lake", lake]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Nothing to do" in done.stderr
    assert "duckdb" in imported and not imported & {"torch", "dagster", "transformers", "pandas", "polars"}
    assert files_of(lake) == before


def test_only_new_and_changed_files_are_computed_and_copies_share_the_work(tmp_path, models):
    source, lake = write_source(tmp_path / "models"), tmp_path / "lake"
    trimarf("run", source, "--lake", lake, *SMALL).succeeds()
    models.vlm.calls.clear()
    shutil.copy(source / "ball.glb", source / "more" / "ball.glb")
    (source / "boîte rouge.glb").touch()
    trimarf("run", source, "--lake", lake).succeeds()
    assert not models.vlm.calls
    assert sql(
        lake, "SELECT source_id, duplicate_of IS NULL FROM captions WHERE name = 'tree' ORDER BY 1"
    ) == [
        ("ball.glb", True),
        ("more/ball.glb", False),
    ]

    write_model(source / "new.glb", "yellow")
    write_model(source / "broken.glb", "blue", "ball")
    trimarf("run", source, "--lake", lake).succeeds()
    stages = STAGES.keys() - {"field_answers"}  # the lake has no fields
    assert stages_written_last(lake) == {(stage, name) for stage in stages for name in ("new", "broken")}
    assert sql(lake, "FROM failures") == []


def test_a_new_threshold_asks_no_vlm_and_is_remembered(lake, source, models):
    trimarf("run", source, "--lake", lake, "--set", "gate.threshold=1").succeeds()
    assert not models.vlm.calls
    assert {stage for stage, _ in stages_written_last(lake)} == {"gated_captions", "review_flags"}
    assert "Nothing to do" in trimarf("run", "--lake", lake).succeeds().err
    assert sql(lake, "SELECT DISTINCT threshold FROM gated_captions") == [(1,)]
    below = "captions JOIN gated_captions USING (object_id) WHERE similarity < 1"
    assert sql(lake, f"SELECT DISTINCT status, reasons FROM {below}") == [("review", ["below_threshold"])]


def test_redoing_the_vlm_needs_consent_and_old_captions_serve_meanwhile(lake, source, models):
    before, change = files_of(lake), ("run", source, "--lake", lake, "--set", "dialogue.samples=2")
    assert "3 objects" in trimarf(*change).fails("--yes").err
    assert files_of(lake) == before

    models.vlm.answer = lambda chat, sample: "It is a cactus." if chat.max_tokens <= 12 else "A tall cactus."
    captions = sql(lake, "FROM captions ORDER BY 1")
    trimarf(*change, "--yes", "--until", "bandit_selections").succeeds()
    assert sql(lake, "FROM captions ORDER BY 1") == captions
    trimarf("run", "--lake", lake).succeeds()
    assert sql(lake, "FROM captions ORDER BY 1") != captions


def test_a_fault_of_the_world_marks_no_object(lake, source, models):
    def down(chat, sample):
        raise TrimarfError("The model is down.")

    models.vlm.answer = down
    trimarf("run", "--lake", lake, "--set", "dialogue.samples=2", "--yes").fails("The model is down.")
    assert sql(lake, "SELECT source_id FROM failures") == [("broken",)]
    assert sql(lake, "SELECT count(DISTINCT object_id) FROM pending") == [(3,)]


def test_a_source_can_move_or_vanish_and_a_namesake_stays_apart(tmp_path, models):
    lake = tmp_path / "lake"
    first = write_model(tmp_path / "a" / "models" / "x.glb", "red").parent
    second = write_model(tmp_path / "b" / "models" / "x.glb", "blue").parent
    trimarf("run", first, second, "--lake", lake, *SMALL).succeeds()
    ids = sql(lake, "SELECT object_id, name FROM captions ORDER BY 2")
    assert [name for _, name in ids] == ["barrel", "vase"]

    models.vlm.calls.clear()
    moved = first.rename(tmp_path / "elsewhere")
    shutil.rmtree(second)
    trimarf("run", moved, "--lake", lake).succeeds()
    assert "is gone" in trimarf("run", "--lake", lake).succeeds().err
    assert sql(lake, "SELECT object_id, name FROM captions WHERE NOT missing ORDER BY 2") == ids
    assert sql(lake, "SELECT uri FROM captions WHERE name = 'barrel'") == [(str(moved / "x.glb"),)]
    assert not models.vlm.calls


def test_objects_keep_their_partition_as_the_source_grows(tmp_path, models, monkeypatch):
    monkeypatch.setattr(catalog, "BATCH_SIZE", 2)
    source, lake = tmp_path / "models", tmp_path / "lake"
    for name in "bcd":
        write_model(source / f"{name}.glb", stretch=ord(name))
    trimarf("run", source, "--lake", lake, "--until", "objects", "--limit", 2).succeeds()
    assert sql(lake, "SELECT count(*) FROM objects") == [(2,)]
    write_model(source / "a.glb")
    trimarf("run", source, "--lake", lake, "--until", "objects").succeeds()
    assert sql(
        lake, "SELECT list(source_id ORDER BY source_id) FROM objects GROUP BY batch ORDER BY batch"
    ) == [
        (["b", "c"],),
        (["a", "d"],),
    ]


def test_a_run_in_which_nothing_could_be_read_fails(tmp_path, models):
    (tmp_path / "empty.glb").touch()
    trimarf("run", tmp_path / "empty.glb", "--lake", tmp_path / "lake").fails("No object could be captioned")


def test_a_run_is_judged_by_its_own_objects(lake, tmp_path):
    (tmp_path / "empty.glb").touch()
    result = trimarf("run", tmp_path / "empty.glb", "--lake", lake, "--until", "renders")
    assert "1 object (1 failed)" in result.fails("No object could be captioned").err


def test_the_libraries_that_are_imported_ahead_exist_and_are_whole_before_a_model_is_used(lake, monkeypatch):
    monkeypatch.undo()
    settings = open_lake(lake).settings()
    assert all(map(importlib.util.find_spec, head_start.libraries(settings, True)))
    imported = []
    monkeypatch.setattr(head_start, "import_quickly", lambda name: time.sleep(0.02) or imported.append(name))
    monkeypatch.setattr(head_start, "load_built_in", lambda *wanted: [])
    head_start.start_ahead(settings, list(STAGES.values()))
    head_start.finish_imports()
    assert imported == head_start.libraries(settings, True)


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        (["nowhere"], "no file or folder at nowhere"),
        (["--set", "gate.treshold=0.1"], "Did you mean gate.threshold?"),
        (["--set", "gate.threshold=high"], "gate.threshold: Input should be a valid number"),
        (["--set", "gate.threshold"], "KEY=VALUE"),
        (["--set", "vlm.api_key_env=sk-abc123"], "not the key"),
        (["--set", "vlm.base_url=http://me:sk-abc123@127.0.0.1/v1"], "no password"),
        (["--profile", "papr"], "Choose from"),
        (["--until", "render"], "no asset named render"),
    ],
)
def test_a_mistake_gets_one_line_and_makes_no_lake(source, tmp_path, models, arguments, saying):
    result = trimarf("run", source, "--lake", tmp_path / "lake", *arguments).fails(saying)
    assert len(result.err.splitlines()) == 1 and "sk-abc123" not in result.err
    assert not (tmp_path / "lake").exists()


def test_a_lake_is_not_scattered_among_other_files(source, tmp_path, models):
    (tmp_path / "thesis.tex").touch()
    trimarf("run", source, "--lake", tmp_path).fails("holds other files")
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_dry_run_counts_the_work_and_writes_nothing(lake, source, tmp_path):
    before = files_of(tmp_path)
    assert "0 for the VLM" in trimarf("run", source, "--lake", lake, "--dry-run").succeeds().out
    paid = ("--profile", "openrouter", "--set", "vlm.input_price=1", "--set", "vlm.output_price=1")
    out = trimarf("run", source, "--lake", lake, "--dry-run", *paid).succeeds().out
    assert "3 for the VLM" in out and "Cost: about $0.0" in out
    assert "4 found" in trimarf("run", source, "--lake", tmp_path / "new", "--dry-run").succeeds().out
    assert files_of(tmp_path) == before


def test_a_default_run_loads_only_the_taught_vlm(lake, models, monkeypatch):
    adapters = []
    monkeypatch.setattr(tools, "local_vlm", lambda vlm, adapter=None: adapters.append(adapter) or models.vlm)
    trimarf("run", "--lake", lake, "--set", "versions.candidate_captions=2", "--yes").succeeds()
    assert adapters == [open_lake(lake).settings().adapter] != [None]

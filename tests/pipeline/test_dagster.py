import shutil
import subprocess
import sys

import dagster as dg

from tests.daemon import launch
from tests.lakes import ROOT, SMALL, sql, trimarf
from trimarf_assets import build_definitions
from trimarf_assets.engine.lakes import STAGES, open_lake
from trimarf_assets.orchestration.instance import lake_instance


def test_loading_imports_no_torch_and_touches_no_storage(tmp_path):
    code = (
        "import sys, trimarf_assets; trimarf_assets.build_definitions(sys.argv[1]).get_repository_def();"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "lake"], check=True, cwd=ROOT)
    assert not (tmp_path / "lake").exists()


def test_two_lakes_in_someone_elses_deployment_stay_apart(tmp_path, source, models):
    @dg.asset(name="objects")
    def theirs():
        return 1

    lakes = [build_definitions(tmp_path / name, key_prefix=name) for name in ("one", "two")]
    definitions = dg.Definitions.merge(dg.Definitions(assets=[theirs]), *lakes)
    dg.Definitions.validate_loadable(definitions)
    instance = dg.DagsterInstance.ephemeral()
    settings = {"one_change_settings": {"config": {"settings": list(SMALL[1::2])}}}
    assert launch(definitions, "one_configure", instance, settings).success
    assert launch(
        definitions, "one_catalog", instance, {"one__objects": {"config": {"sources": [str(source)]}}}
    ).success
    [batch] = instance.get_dynamic_partitions("one_trimarf_batches")
    result = launch(definitions, "one_caption", instance, partition_key=batch)
    published = launch(definitions, "one_publish", instance)

    assert result.success and published.success
    assert all(check.passed for run in (result, published) for check in run.get_asset_check_evaluations())
    [gated] = result.asset_materializations_for_node("one__gated_captions")
    assert gated.metadata["dagster/partition_row_count"].value == 3
    assert (
        "data:image/jpeg" in gated.metadata["preview"].value and "barrel" in gated.metadata["preview"].value
    )
    assert sql(tmp_path / "one", "SELECT count(*) FROM captions") == [(3,)]
    assert not instance.get_dynamic_partitions("two_trimarf_batches") and not (tmp_path / "two").exists()


def test_lineage_shows_what_each_asset_reads(tmp_path):
    graph = build_definitions(tmp_path).resolve_asset_graph()

    def parents(name):
        return {key.path[-1] for key in graph.get(dg.AssetKey(name)).parent_keys}

    assert {name: parents(name) for name in STAGES} == {
        name: {*s.table.reads, "stage_settings"} for name, s in STAGES.items()
    }
    assert parents("captions") == {"stg_captions", "stg_fields"} and "duplicates" in parents("stg_captions")
    assert parents("stg_verdicts") >= {"gated_captions", "objects"}


def test_the_configure_job_asks_before_redoing_the_vlm(lake):
    definitions, instance = build_definitions(lake), dg.DagsterInstance.ephemeral()
    for confirm in (False, True):
        config = {"change_settings": {"config": {"profile": "paper", "confirm": confirm}}}
        assert launch(definitions, "configure", instance, config).success is confirm
        assert open_lake(lake).settings().views.set == ("axis6" if confirm else "oblique4")


def test_the_retry_remove_and_maintenance_jobs(lake, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(here := tmp_path_factory.mktemp("working"))
    definitions, instance = build_definitions(lake), dg.DagsterInstance.ephemeral()
    assert launch(definitions, "retry", instance).success
    assert sql(lake, "SELECT kind FROM failures") == [("html",)]
    assert launch(
        definitions, "retry", instance, {"forget_failures": {"config": {"kinds": ["html"]}}}
    ).success
    assert sql(lake, "SELECT DISTINCT source_id FROM pending JOIN objects USING (object_id)") == [("broken",)]

    for objects, succeeds in ((["can", "nothing"], False), (["can"], True)):
        config = {"remove_objects": {"config": {"objects": objects}}}
        assert launch(definitions, "remove", instance, config).success is succeeds
        assert sql(lake, "SELECT count(*) FROM captions") == [(3 - succeeds,)]
    assert not list(here.iterdir())

    before = sql(lake, "FROM captions ORDER BY 1")
    assert launch(definitions, "maintenance", instance).success
    assert list((lake / "renders" / "_delta_log").glob("*.checkpoint.parquet"))
    assert sql(lake, "FROM captions ORDER BY 1") == before


def test_dagsters_own_storage_reads_the_history_that_the_command_line_wrote(lake):
    with dg.DagsterInstance.from_config(str(lake / "dagster")) as instance:
        runs = instance.get_runs()
        assert [run.job_name for run in runs] == ["publish", "caption", "catalog"]
        assert all(instance.all_logs(run.run_id, dg.DagsterEventType.RUN_SUCCESS) for run in runs)
        event = instance.get_latest_materialization_event(dg.AssetKey("renders"))
        assert event.asset_materialization.metadata["compute_seconds"].value > 0


def test_a_command_line_run_is_in_the_lakes_instance_even_if_it_was_copied_without_one(lake):
    shutil.rmtree(lake / "dagster")
    trimarf("run", "--lake", lake, "--set", "gate.threshold=0.3").succeeds()
    with lake_instance(open_lake(lake)) as (instance, _):
        batches = instance.get_materialized_partitions(dg.AssetKey("gated_captions"))
        assert [(batch,) for batch in batches] == sql(lake, "SELECT DISTINCT batch FROM objects")

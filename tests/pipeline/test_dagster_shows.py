"""What Dagster's pages say of a lake, worked out by the code that its web server uses."""

import asyncio
import re

import dagster as dg
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.loader import LoadingContextForTest

from tests.daemon import Daemon, launch
from tests.endpoint_server import Server, like_vllm
from tests.frozen import thaw
from tests.lakes import SMALL, catalog, files_of, sql, trimarf, work, write_model
from tests.perception.decisions import decide
from trimarf_assets import build_definitions
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import STAGES, open_lake
from trimarf_assets.orchestration import refresh
from trimarf_assets.orchestration.deployment import NO_LAKE
from trimarf_assets.sources import catalog as placing


class Pages(Daemon):
    def __init__(self, lake):
        super().__init__(lake)
        self.graph, self._cursor = self.definitions.resolve_asset_graph(), None

    @property
    def batches(self):
        return self.instance.get_dynamic_partitions("trimarf_batches")

    def launch(self, job, op=None, **config):
        partition = {"partition_key": self.batches[0]} if job == "caption" else {}
        ops = {op: {"config": config}} if op else {}
        result = launch(self.definitions, job, self.instance, ops, **partition)
        assert result.success
        return result

    def sense(self):
        """One tick of the sensor that is always on. Returns why it launched nothing."""
        given = {"instance": self.instance, "resources": self.definitions.resources, "cursor": self._cursor}
        with dg.build_sensor_context(**given) as context:
            tick = self._repository.get_sensor_def("refresh").evaluate_tick(context)
        self._cursor = tick.cursor
        return tick.skip_message

    def history(self, asset):
        """The metadata of its materialisations, the last first."""
        records = self.instance.fetch_materializations(dg.AssetKey(asset), limit=20).records
        return [{k: v.value for k, v in r.asset_materialization.metadata.items()} for r in records]

    def shows(self, asset):
        return self.history(asset)[0]

    def checks(self):
        """Dagster shows a result only if it is about the asset's last materialisation."""
        records = self.instance.event_log_storage.get_latest_asset_check_execution_by_key(
            list(self.graph.asset_check_keys)
        )
        context = LoadingContextForTest(self.instance)

        async def shown():
            return {
                k: r.evaluation for k, r in records.items() if await r.targets_latest_materialization(context)
            }

        return {(key.asset_key.path[-1], key.name): each for key, each in asyncio.run(shown()).items()}

    def failing(self):
        return {key for key, evaluation in self.checks().items() if not evaluation.passed}

    def unsynced(self):
        resolver = CachingStaleStatusResolver(self.instance, self.graph, LoadingContextForTest(self.instance))
        return {
            key.path[-1]
            for key in self.graph.materializable_asset_keys
            for batch in (self.batches if self.graph.get(key).is_partitioned else [None])
            if resolver.get_status(key, batch) == StaleStatus.STALE
        }

    def events(self):
        return len(self.instance.all_logs(""))


@pytest.fixture
def pages(lake):
    return Pages(lake)


def plain(markdown):
    """As it reads, without its pictures."""
    return re.sub(r"!?\[\w*\]\(.*?\)|\\", "", markdown)


def cells(table):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in plain(table).splitlines()[2:]]


def test_a_failed_file_is_named_with_its_reason_on_the_pages_and_in_the_log(lake, pages):
    [(uri, stage, kind, reason)] = sql(lake, "SELECT uri, stage, kind, reason FROM failures")
    check = pages.checks()[stage, "most_objects_succeed"]
    lists = [pages.shows(name)["failed_objects"] for name in (stage, "failures")]
    said = {plain(each) for each in (*lists, check.metadata["failed_objects"].value)}
    assert said == {f"- {uri} failed in {stage} as {kind}: {reason}"}
    assert check.description == "Failed here: 1 of 4."
    [run] = pages.instance.get_runs(dg.RunsFilter(job_name="caption"))
    [warning] = [event for event in pages.instance.all_logs(run.run_id) if event.level == 30]
    assert uri in warning.message and reason in warning.message and warning.step_key == stage


def test_a_change_of_settings_shows_as_out_of_date_until_it_is_worked_off(lake, pages):
    assert not pages.unsynced() and not pages.failing()
    pages.launch("configure", "change_settings", settings=["gate.threshold=0.99"])
    behind = {stage for (stage,) in sql(lake, "SELECT stage FROM pending")}
    assert pages.unsynced() == {"gated_captions"} <= behind
    assert pages.failing() == {(name, "nothing_is_pending") for name in (*behind, "captions")}
    said = pages.checks()["gated_captions", "nothing_is_pending"].metadata
    assert (said["pending"].value, [said["partitions"].value]) == (3, pages.batches)
    assert pages.shows("pending")["dagster/row_count"] == 3 * len(behind)

    pages.launch("caption")
    pages.sense()
    assert not pages.unsynced() and not pages.failing()
    assert pages.shows("captions")["review"] == 3 and pages.shows("gated_captions")["passed"] == 0


def test_a_check_runs_alone_and_judges_every_partition(tmp_path, models, monkeypatch):
    monkeypatch.setattr(placing, "BATCH_SIZE", 1)
    for color in ("red", "green"):
        write_model(tmp_path / "models" / f"{color}.glb", color)
    catalog(lake := tmp_path / "lake", tmp_path / "models", settings=SMALL[1::2])
    pages = Pages(lake)
    pages.launch("catalog")
    pages.launch("caption")
    assert pages.checks()["renders", "nothing_is_pending"].metadata["partitions"].value == pages.batches[1]

    work(lake)
    key = dg.AssetCheckKey(dg.AssetKey("renders"), "nothing_is_pending")
    assert pages.graph.get_execution_set_identifier(key) is None and not pages.graph.get(key).partitions_def
    job = pages.definitions.resolve_job_def("caption")
    alone = job.get_subset(asset_selection=set(), asset_check_selection={key})
    result = alone.execute_in_process(instance=pages.instance)
    assert [(each.asset_check_key, each.passed) for each in result.get_asset_check_evaluations()] == [
        (key, True)
    ]
    assert not result.get_asset_materialization_events()

    # The second partition was made outside this instance, as by a job array.
    monkeypatch.setattr(refresh, "_SECONDS", 0)
    while "next tick" in pages.sense():
        pass
    assert pages.instance.get_materialized_partitions(dg.AssetKey("renders")) == set(pages.batches)
    assert not pages.unsynced() and not pages.failing()


def test_the_sensor_follows_a_review_and_a_calibration_and_otherwise_reports_nothing(lake, pages):
    assert pages.definitions.resolve_sensor_def("refresh").default_status == dg.DefaultSensorStatus.RUNNING
    pages.sense()
    events = pages.events()
    assert pages.sense() == "The lake has not changed."
    pages.launch("maintenance")
    pages.launch("retry")
    assert pages.events() == events

    decide(lake, "can", "edit", "A tin.")
    pages.sense()
    assert ["", "can", "A tin.", "accepted"] in [row[:4] for row in cells(pages.shows("captions")["preview"])]

    Change(open_lake(lake), pairs=["gate.threshold=0.99", "gate.calibrated_from=0.2"]).apply()
    pages.sense()
    assert {tuple(row[-2:]) for row in cells(pages.shows("gated_captions")["preview"])} == {("0.9900", "no")}
    assert pages.shows("review_queue")["dagster/row_count"] == 2
    assert not pages.unsynced()
    assert pages.failing() == {("stg_decisions", "says_who_and_what")}  # the edit names no reviewer


@pytest.mark.parametrize("by", ["job", "command"])
def test_a_takedown_leaves_the_other_objects_previews_counts_and_checks(lake, pages, by):
    pages.launch("configure", "change_settings", settings=["gate.threshold=0.3"])
    checks, failing = pages.checks().keys(), pages.failing()
    if by == "job":
        pages.launch("remove", "remove_objects", objects=["can", "broken"])
    else:
        trimarf("remove", "can", "broken", "--lake", lake, "--yes").succeeds()

    assert pages.shows("objects")["dagster/row_count"] == pages.shows("captions")["dagster/row_count"] == 2
    for name in ("trial_views", "renders", "candidate_captions", "gated_captions"):
        assert (pages.shows(name)["objects"], pages.shows(name)["failed"]) == (2, 0)
        for shown in pages.history(name):
            assert [row[1] for row in cells(shown["preview"]) if row[1]][:2] == ["ball", "boîte rouge"]
    assert pages.checks().keys() == checks and pages.failing() == failing
    assert pages.unsynced() == {"gated_captions", "review_flags", "groups"}
    for path in files_of(lake / "dagster"):
        assert not re.search(rb"vase|broken\\*\.glb|HTML", path.read_bytes()), path


def test_a_materialisation_shows_only_what_its_own_run_spent(lake, pages):
    def spent():
        pages.launch("caption")
        return [pages.shows("candidate_captions")[name] for name in ("computed", "input_tokens", "cost_usd")]

    assert pages.shows("candidate_captions")["input_tokens"] > 0
    assert spent() == [0, 0, 0]
    with Server(lambda request: like_vllm(request, cost=1)) as server:
        Change(open_lake(lake), pairs=["vlm.model=test", f"vlm.base_url={server.url}"]).apply()
        assert spent() == [3, 400 * len(server.seen), len(server.seen)]
        open_lake(lake).delete(STAGES["candidate_captions"].table, "true")
        assert spent() == [3, 0, 0]  # the replies were in the cache


def test_previews_show_the_gates_verdicts_and_the_surest_candidates(lake, pages):
    verdicts = sql(
        lake,
        "SELECT source_id, caption, printf('%.4f', similarity), '0.2000', if(passed, 'yes', 'no') "
        "FROM gated_captions JOIN objects USING (object_id) ORDER BY 1",
    )
    assert [tuple(row[1:]) for row in cells(pages.shows("gated_captions")["preview"])] == verdicts
    surest = sql(
        lake,
        "SELECT source_id, printf('%.4f', min(confidence)) FROM candidate_captions JOIN objects "
        "USING (object_id) WHERE kind = 'description' GROUP BY 1 ORDER BY 1",
    )
    rows = cells(pages.shows("candidate_captions")["preview"])
    assert [(row[1], row[-1]) for row in rows if row[1] and row[2:]] == surest and len(rows) > len(surest)
    columns = pages.shows("review_queue")["dagster/column_schema"].columns
    assert all(column.description for column in columns) and "doubt" in [column.name for column in columns]


def test_without_a_lake_each_job_says_what_to_do_and_an_empty_lake_publishes(tmp_path, models):
    definitions, instance = build_definitions(lake := tmp_path / "lake"), dg.DagsterInstance.ephemeral()
    for assets in (None, [dg.AssetKey("captions")]):
        [failure] = launch(definitions, "publish", instance, asset_selection=assets).get_step_failure_events()
        assert failure.step_failure_data.user_failure_data.description == NO_LAKE
    Change(open_lake(lake)).apply()
    result = launch(definitions, "publish", instance)
    assert result.success and all(check.passed for check in result.get_asset_check_evaluations())


def test_an_earlier_releases_lake_is_shown_without_being_upgraded(tmp_path):
    pages = Pages(lake := thaw("0.3.0", tmp_path))
    versions = open_lake(lake).versions()
    pages.sense()
    assert pages.shows("renders")["objects"] == sql(lake, "SELECT count(*) FROM captions")[0][0]
    assert ("trait_scores", "nothing_is_pending") in pages.failing() and not pages.history("trait_scores")
    assert not pages.unsynced() and open_lake(lake).versions() == versions

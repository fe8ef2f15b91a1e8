import json
import subprocess
import threading
from collections import Counter
from itertools import chain

import pytest

from tests import providers
from tests.endpoint_server import Server, choice, completion, error, like_vllm, unreliable
from tests.lakes import COMMAND, ROOT, SMALL, files_of, sql, trimarf, write_model
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.lake import sql_models
from trimarf_assets.lake.replies import Replies
from trimarf_assets.orchestration.instance import lake_instance

KEY = "sk-test-0123456789abcdef"
REDONE = "SELECT count(*) FROM captions ANTI JOIN pending USING (object_id)"


def through(server, lake, **settings):
    named = {"model": "test", "base_url": server.url} | settings
    return [
        "run",
        "--lake",
        str(lake),
        "--yes",
        *(f"--set=vlm.{key}={value}" for key, value in named.items()),
    ]


def test_every_object_is_captioned_through_faults_and_the_key_is_kept_nowhere(lake, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    with Server(unreliable(lambda request: like_vllm(request, logprobs=False), 0.2, 0.2)) as server:
        result = trimarf(
            *through(server, lake, api_key_env="MY_KEY", input_price=1, output_price=1)
        ).succeeds()
    assert sql(lake, REDONE) == [(3,)]
    assert sql(lake, "SELECT DISTINCT confidence FROM candidate_captions") == [(None,)]
    paid = 410e-6 * len(server.answered)
    for relation in ("spending", "object_costs"):
        assert sql(lake, f"SELECT sum(cost) FROM {relation}") == [(pytest.approx(paid),)]
    assert KEY not in result.err + result.out
    assert not [path for path in files_of(lake) if KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize("name", providers.PROVIDERS)
def test_a_run_completes_at_each_provider_from_its_ready_settings(lake, monkeypatch, name):
    for variable in ("OPENAI", "GEMINI", "ANTHROPIC", "OPENROUTER"):
        monkeypatch.setenv(f"{variable}_API_KEY", f"{variable.lower()}-0123456789")
    with Server(providers.at_times_busy(providers.PROVIDERS[name])) as server:
        trimarf(
            "run", "--lake", lake, "--yes", f"--profile={name}", f"--set=vlm.base_url={server.url}"
        ).succeeds()
    assert sql(lake, f"{REDONE} WHERE caption LIKE 'A % with a %'") == [(3,)]
    key = "none" if name == "ollama" else f"{name}-0123456789"
    assert {seen.headers["authorization"] for seen in server.seen} == {f"Bearer {key}"}


def test_japanese_reaches_sql_and_exports_whole_from_one_request_an_object(lake, tmp_path):
    said = {
        "name": "樽",
        "caption": "車輪のない「7番」の樽。",
        "short_caption": "樽。",
        "long_caption": "樽だ。古い。",
    }

    def in_japanese(request):
        english = json.loads(like_vllm(request)[1]["choices"][0]["message"]["content"])
        return completion(choice(json.dumps(said | {"english_gist": english["caption"]})))

    with Server(in_japanese) as server:
        trimarf(*through(server, lake), "--set=language=Japanese").succeeds()
    assert len(server.seen) == 3 and sql(
        lake, "SELECT DISTINCT images FROM object_costs WHERE images > 0"
    ) == [(4,)]
    assert sql(lake, "SELECT category, accepted FROM quality_by_category") == [("樽", 3)]
    for test in chain(*sql_models.tests().values()):
        assert not sql(lake, test.without_comments()), test.name
    trimarf("export", tmp_path / "out.jsonl", "--lake", lake).succeeds()
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text("utf-8").splitlines()]
    assert [{key: row[key] for key in said} for row in rows] == [said] * 3


def test_a_wrong_key_fails_the_run_and_no_object(lake, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    with Server(lambda request: error(401, f"Bad key {KEY}")) as server:
        trimarf(*through(server, lake, api_key_env="MY_KEY")).fails("refused the key")
    assert sql(lake, "SELECT source_id FROM failures") == [("broken",)]
    assert not [path for path in files_of(lake) if KEY.encode() in path.read_bytes()]


def test_a_spent_budget_finishes_what_it_paid_for_and_a_larger_one_goes_on(lake):
    with Server(lambda request: like_vllm(request, cost=1)) as server:
        trimarf(*through(server, lake, model="count")).succeeds()
        needed = len(server.seen)
        trimarf(*through(server, lake, budget=2 * needed - 1)).fails("budget is spent")
        assert sql(lake, REDONE) == [(2,)]
        trimarf(*through(server, lake)).fails("budget is spent")
        assert len(server.seen) == 2 * needed - 1
        trimarf(*through(server, lake, budget=100)).succeeds()
    assert len(server.seen) == 2 * needed
    assert sql(lake, REDONE) == [(3,)]


def test_killed_and_resumed_it_repeats_only_what_was_in_flight(lake):
    hanging, killed = threading.Event(), threading.Event()

    def hangs_on_the_second(request):
        if len(server.seen) == 2:
            hanging.set()
            killed.wait(60)
        return like_vllm(request)

    with Server(hangs_on_the_second) as server:
        with subprocess.Popen([*COMMAND, *through(server, lake, concurrency=1)], cwd=ROOT) as process:
            assert hanging.wait(120)
            process.kill()
        killed.set()
        trimarf("run", "--lake", lake).succeeds()
    times = Counter(json.dumps(seen.request) for seen in server.seen)
    assert [request for request in times if times[request] > 1] == [json.dumps(server.seen[1].request)]
    assert sql(lake, REDONE) == [(3,)]
    with lake_instance(open_lake(lake)) as (instance, _):
        assert {run.status.value for run in instance.get_runs()} == {"SUCCESS", "FAILURE"}


def test_a_copy_whose_original_was_declined_may_ask_for_itself(tmp_path, models, monkeypatch):
    for name in ("a.glb", "b.glb"):
        write_model(tmp_path / "m" / name)
    monkeypatch.setattr(Replies, "get", lambda *key: None)  # as on S3, where each object has its own
    with Server(lambda request: completion(choice(""))) as server:
        run = (*through(server, tmp_path / "lake"), tmp_path / "m", *SMALL, "--until=candidate_captions")
        trimarf(*run).fails("No object could be captioned")
    assert sql(tmp_path / "lake", "SELECT kind FROM failures") == [("declined",)] * 2

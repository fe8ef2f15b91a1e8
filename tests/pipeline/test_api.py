import os
import subprocess
import sys

import pytest

import trimarf_assets
from tests.endpoint_server import Server, like_vllm
from tests.lakes import ROOT, SMALL, sql
from trimarf_assets import Caption, Captioner, Failure, caption
from trimarf_assets.errors import BadObject, BudgetSpent, TrimarfError

SETTINGS = dict(pair.split("=") for pair in SMALL[1::2])
SCRIPT = f"""
import sys, pytest, tests.lakes, trimarf_assets
print("started")
tests.lakes.use_fake_models(pytest.MonkeyPatch())
print(trimarf_assets.caption(sys.argv[1], settings={SETTINGS}).name, "dagster" in sys.modules)
"""


def test_files_get_the_captions_that_a_lake_gives_them_and_bad_ones_a_reason(lake, source):
    files = [source / "ball.glb", source / "broken.glb", str(source / "more" / "can.glb"), source / "no.glb"]
    ball, broken, can, absent = Captioner(settings=SETTINGS).caption_all(files)
    stored = "SELECT name, caption, tags, score, status FROM captions WHERE name <> 'barrel' ORDER BY 1"
    assert sql(lake, stored) == [
        (c.name, c.caption, list(c.tags), pytest.approx(c.score), c.status) for c in (ball, can)
    ]
    assert isinstance(ball, Caption) and str(ball) == ball.caption and ball.path == files[0]
    assert {image[:2] for image in ball.views.values()} == {b"\xff\xd8"} and len(ball.views) == 4
    assert isinstance(broken, Failure) and (broken.kind, absent.kind) == ("html", "missing")


def test_a_profile_and_settings_of_any_type_apply(source, models):
    settings = SETTINGS | {"review": {"critical_categories": ["tree"]}, "gate.enabled": False}
    result = caption(source / "ball.glb", "single_view", settings)
    assert list(result.views) == ["front"] and result.similarity is None
    assert (result.status, result.reasons[0]) == ("review", "critical_category")


def test_mistakes_and_bad_files_raise(source, models):
    with pytest.raises(TrimarfError, match="Did you mean gate"):
        Captioner(settings={"gate.treshold": 0.1})
    captioner = Captioner(settings=SETTINGS)
    with pytest.raises(BadObject, match="HTML"):
        captioner.caption(source / "broken.glb")
    with pytest.raises(TrimarfError, match="is a folder"):
        captioner.caption(source)
    with pytest.raises(TypeError, match="several files"):
        next(captioner.caption_all(str(source / "ball.glb")))


def test_an_endpoints_replies_and_budget_last_from_call_to_call(source, models):
    with Server(lambda request: like_vllm(request, cost=1)) as server:
        remote = SETTINGS | {"vlm.model": "test", "vlm.base_url": server.url}
        first = caption(source / "ball.glb", settings=remote)
        needed = len(server.seen)
        with Captioner(settings=remote | {"vlm.budget": needed}) as captioner:
            assert captioner.caption(source / "ball.glb") == captioner.caption(source / "ball.glb") == first
            with pytest.raises(BudgetSpent):
                captioner.caption(source / "more" / "can.glb")
    assert len(server.seen) == 2 * needed and not models.vlm.calls


def test_a_script_needs_no_main_guard_and_leaves_nothing_behind(source, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "script.py", source / "ball.glb"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["started", "tree", "False"], "")
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]


def test_a_lake_is_run_searched_and_exported_from_python(source, tmp_path, models):
    lake, told = tmp_path / "lake", []
    summary = trimarf_assets.run(source, lake=lake, settings=SETTINGS, progress=lambda *now: told.append(now))
    assert (summary.objects, summary.accepted, summary.failed, summary.did_work) == (4, 3, 1, True)
    assert "HTML" in summary.failures["broken"] and ("review_flags", 3, 3) in told
    assert not trimarf_assets.run(lake=lake).did_work
    with pytest.raises(TrimarfError, match="yes=True"):
        trimarf_assets.run(lake=lake, profile="paper")

    assert trimarf_assets.search_objects("a green tree", lake, limit=1)[0]["source_id"] == "ball"
    exported = trimarf_assets.export_captions(tmp_path / "out.jsonl", lake, where="name <> 'vase'")
    assert len(exported.paths[0].read_text().splitlines()) == 2 and exported.left_out["where"] == 1
    with pytest.raises(TrimarfError, match="Choose from"):
        trimarf_assets.export_captions(tmp_path / "out", lake, format="csv")

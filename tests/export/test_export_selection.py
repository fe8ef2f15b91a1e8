import pandas as pd
import pytest

from tests.lakes import sql, trimarf

UID = "0123456789abcdef0123456789abcdef"


@pytest.fixture
def exported(shelf, tmp_path):
    def ids_and_report(*options):
        report = shelf.export(tmp_path / "out.jsonl", *options).succeeds().out
        return list(pd.read_json(tmp_path / "out.jsonl", lines=True, dtype=False).id), report

    return ids_and_report


def test_only_accepted_captions_go_out_and_every_other_object_is_counted(shelf, exported):
    trimarf("run", "--lake", shelf.path, "--set", "review.critical_categories=[vase, tree]").succeeds()
    shelf.decide("ball", "accept")
    shelf.decide("boîte rouge", "reject")
    ids, report = exported()
    assert ids == ["ball"]
    assert (
        "Left out 3: 1 waiting for review, 1 rejected by a reviewer, 1 failed. --all would add 2." in report
    )
    assert exported("--all")[0] == ["ball", "boîte rouge", "can"]


def test_gone_and_changed_files_stay_out(shelf, exported):
    shelf.describe("ball", missing=True)
    shelf.describe("can", content_hash="changed")
    ids, report = exported()
    assert ids == ["boîte rouge"] and "1 missing from their source, 1 failed, 1 pending." in report
    assert exported("--all")[0] == ["ball", "boîte rouge"]


def test_filters_by_licence_and_by_sql(shelf, exported):
    shelf.describe("ball", license="CC BY")
    shelf.describe("can", license="CC BY-NC")
    ids, report = exported("--license", "cc by")
    assert ids == ["ball"] and "2 under another licence" in report
    ids, report = exported("--license=CC BY", "--licence=CC BY-NC", "--where", "name = 'vase' -- it's a can")
    assert ids == ["can"] and "1 under another licence, 1 not matching --where" in report
    assert exported("--where", "object_id IN (SELECT object_id FROM renders WHERE faces = 12)")[0] == [
        "boîte rouge"
    ]


def test_filters_on_traits_and_keeps_nsfw_out_until_asked(shelf, exported):
    shelf.correct("can", is_nsfw="true")
    shelf.decide("can", "accept")
    ids, report = exported("--all")
    assert ids == ["ball", "boîte rouge"] and "1 flagged as NSFW" in report
    assert exported("--nsfw", "--where", "faces > 12 AND traits.is_nsfw")[0] == ["can"]


def test_counts_duplicates_and_gives_one_of_those_that_pass_the_filters(shelf, exported):
    shelf.group(ball=("a", "test"), can=("a", "test"))
    assert "Splits: 2 test.\nDuplicates among them: 1." in exported()[1]
    ids, report = exported("--one-per-group")
    assert ids == ["ball"] and "among them: 0." in report and "1 not grouped yet, 1 copies" in report
    assert exported("--one-per-group", "--where", "name <> 'tree'")[0] == ["can"]


def test_a_benchmark_stays_out_with_its_copies(shelf, exported, source, tmp_path):
    (listed := tmp_path / "benchmark.txt").write_text("BALL\r\nunknown\r\n", encoding="utf-8-sig")
    shelf.group(can=("a", "train"))
    shelf.export(tmp_path / "a.csv", "--exclude", listed).fails("1 of the objects to exclude have no group")
    shelf.group(ball=("a", "train"), can=("a", "train"), **{"boîte rouge": ("b", "train")})
    shelf.decide("ball", "reject")
    ids, report = exported("--exclude", listed)
    assert ids == ["boîte rouge"] and "2 excluded" in report
    assert "such as unknown" in shelf.export(tmp_path / "a.csv", "--exclude", listed).err
    shelf.export(tmp_path / "a.csv", "--exclude", source).fails("3 excluded")
    shelf.export(tmp_path / "a.csv", "--exclude", source.parent).fails("3 excluded")
    assert exported("--exclude", source / "more")[0] == ["boîte rouge"]
    listed.write_text("boi\u0302te rouge", encoding="utf-8")  # as macOS lists it
    assert exported("--exclude", listed)[0] == ["can"]
    listed.write_text("unknown")
    shelf.export(tmp_path / "a.csv", "--exclude", listed).fails("none of the objects")


def test_ids_are_cap3ds_and_a_shared_one_stays_with_the_earliest_object(shelf, exported):
    for name in shelf.ids:
        shelf.describe(name, export_id=None)
    shelf.describe("ball", source_id=f"https://sketchfab.com/3d-models/{UID}")
    shelf.describe("boîte rouge", source_id="https://github.com/a/b/blob/c/box.glb", sha256="f" * 64)
    shelf.describe("can", source_id=UID, source="another")
    later = f"{UID}-{shelf.ids['can'][:8]}"
    assert exported()[0] == [UID, "f" * 64, later]
    assert exported("--where", "source = 'another'")[0] == [later]


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        (["a.jsonl", "--where", "nme = 'x'"], "--where: Binder Error"),
        (["a.jsonl", "--where", "name ="], "--where: Parser Error"),
        (["a.jsonl", "--where", "false"], "nothing to export. Left out 4: 1 failed, 3 not matching"),
        (["a.jsonl", "--license", "MIT"], "No object has the license 'mit'"),
        (["a.csv", "--views"], "only ids and captions"),
        (["a.jsonl", "--exclude", "nowhere"], "neither a source"),
        (["a.parquet", "--renders", "4"], "needs a folder"),
        (["a", "--format", "trellis", "--views"], "Give --renders"),
        (["a", "--format", "trellis", "--renders", "1", "--render-size", "9999"], "from 64 to 2048"),
        (["a", "--format", "xmp", "--clouds"], "only text"),
        (["a.txt"], "Give --format"),
        (["s3://bucket/a.csv"], "on this machine"),
        ([".", "--format", "huggingface"], "name a new one"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(shelf, tmp_path, monkeypatch, arguments, saying):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    assert len(shelf.export(*arguments).fails(saying).err.splitlines()) == 1
    assert not list((tmp_path / "here").iterdir())


def test_scenes_have_no_quality_but_do_not_count_as_unchecked(shelf, tmp_path):
    trimarf("run", "--lake", shelf.path, "--set", "views.set=scene", "--yes").succeeds()
    assert sql(shelf.path, "SELECT DISTINCT quality, is_nsfw FROM traits") == [(None, False)]
    assert "not checked for NSFW" not in shelf.export(tmp_path / "a.jsonl", "--all").succeeds().err

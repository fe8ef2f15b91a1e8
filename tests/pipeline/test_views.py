"""The same views in `trimarf sql`, in a user's own DuckDB, and in a lake that keeps them as files."""

import duckdb
import pytest

import trimarf_assets
from tests.doubt import raise_the_threshold
from tests.lakes import sql, trimarf
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import STAGES, open_lake
from trimarf_assets.lake import derived, query, sql_models
from trimarf_assets.review.decisions import Decision, record

MARTS = [name for name, model in sql_models.models().items() if model.layer == "marts"]
STATE = "SELECT source_id, status FROM captions ORDER BY ALL"


def shell(lake):
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute(trimarf("views", "--lake", lake).succeeds().out)
    return db


def rows(db, name):
    """Sums of floats vary in their last digits with the order of the rows."""
    found = db.sql(f"FROM {name}").fetchall()
    return sorted(([round(v, 6) if isinstance(v, float) else v for v in row] for row in found), key=str)


@pytest.mark.parametrize("opened", [trimarf_assets.connect, shell], ids=["connect", "shell"])
def test_a_users_own_duckdb_follows_the_lake(lake, opened):
    db = opened(lake)
    assert isinstance(db, duckdb.DuckDBPyConnection)
    assert db.sql(STATE).fetchall() == sql(lake, STATE) != []

    own = open_lake(lake)
    [ball] = query.rows(query.connect(own), "FROM stg_captions WHERE source_id = 'ball'")
    seen = {key: ball[key] for key in ("object_id", "batch", "content_hash")}
    record(own, "someone", [Decision(**seen, shown=ball["caption"], decision="reject")])
    own.delta("gated_captions").create_checkpoint()
    own.delete(STAGES["gated_captions"].table, "name = 'vase'")  # its file stays in the folder
    raise_the_threshold(lake)
    assert db.sql(STATE).fetchall() == [("ball", "filtered"), ("boîte rouge", "review")]
    assert db.sql("SELECT stage FROM pending ORDER BY step").fetchall() == [
        ("gated_captions",),
        ("review_flags",),
    ]


def test_kept_models_agree_with_the_plain_ones_and_follow_the_lake(lake, monkeypatch):
    plain = query.connect(open_lake(lake))
    expected = {name: rows(plain, name) for name in MARTS}
    assert not (lake / "derived").exists()

    monkeypatch.setattr(derived, "FEW", 0)
    kept = query.connect(open_lake(lake))
    assert {name: rows(kept, name) for name in MARTS} == expected
    assert {path.name for path in (lake / "derived").iterdir()} == set(query.KEPT)

    open_lake(lake).delete(STAGES["gated_captions"].table, "name = 'vase'")
    assert [source_id for source_id, _ in sql(lake, STATE)] == ["ball", "boîte rouge"]
    Change(open_lake(lake), pairs=["versions.review_flags=2"]).apply()
    assert sql(lake, "SELECT count(*) FROM pending") == [(4,)]


def test_the_marts_count_what_the_lake_holds(lake):
    def columns(names, mart):
        return sql(lake, f"SELECT {names} FROM {mart}")

    assert columns("objects, failed, captions, accepted", "quality_by_source") == [(4, 1, 3, 3)]
    assert columns("category, captions", "quality_by_category") == [("barrel", 1), ("tree", 1), ("vase", 1)]
    assert columns("kind, objects", "failures_by_reason") == [("html", 1)]
    assert columns("count(*), sum(renders)", "view_stats") == [(4, 12)]
    assert columns("sum(games)", "bandit_stats") == columns("count(*)", "bandit_selections")
    assert columns("sum(input_tokens)", "throughput") == columns("sum(input_tokens)", "object_costs")
    assert columns("DISTINCT vlm, is_current, leading_view IN views, dialogues > 0", "caption_lineage") == [
        (open_lake(lake).settings().vlm.model, True, True, True)
    ]

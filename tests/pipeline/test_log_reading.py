import shutil

from tests.lakes import catalog, write_files
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.lake import query, store


def test_a_refreshed_connection_sees_what_was_written_since(tmp_path, models):
    catalog(lake := tmp_path / "lake", write_files(tmp_path / "m", "a.obj"))
    db = query.connect(open_lake(lake), query.partitions(open_lake(lake)))
    before = query.count(db, "pending")
    catalog(lake, write_files(tmp_path / "m", "b.obj"))
    assert query.count(db, "pending") == before > 0
    db.refresh()
    assert query.count(db, "pending") == 2 * before


def test_a_log_is_read_once_a_commit_also_where_the_lake_is_made_anew(tmp_path, models, monkeypatch):
    def names():
        return query.connect(open_lake(lake)).execute("SELECT source_id FROM objects ORDER BY 1").fetchall()

    lake = tmp_path / "lake"
    catalog(lake, write_files(tmp_path / "first", "a.obj"))
    assert names() == [("a",)]
    with monkeypatch.context() as patch:
        patch.delattr(store, "DeltaTable")
        assert names() == [("a",)]
    shutil.rmtree(lake)
    catalog(lake, write_files(tmp_path / "second", "b.obj"))
    assert names() == [("b",)]
    catalog(lake, write_files(tmp_path / "second", "c.obj"))
    assert names() == [("b",), ("c",)]

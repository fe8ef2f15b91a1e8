import time

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from trimarf_assets.lake import s3


def test_threads_that_share_a_file_do_not_read_at_each_others_places(tmp_path, monkeypatch):
    (tmp_path / "bucket").mkdir()
    rows = pa.table(
        {"n": range(600), "picture": [bytes([n % 256]) * 20_000 for n in range(600)], "m": range(600)}
    )
    pq.write_table(
        rows,
        tmp_path / "bucket" / "rows.parquet",
        row_group_size=20,
        compression="none",
        use_dictionary=False,
    )
    (tmp_path / "bucket" / "rows.csv").write_text("n\n1\n2\n")
    monkeypatch.setattr(
        s3, "filesystem", lambda bucket: fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())
    )
    seek = s3._SharedFile.seek
    monkeypatch.setattr(s3._SharedFile, "seek", lambda *given: (seek(*given), time.sleep(0.002))[0])

    db = duckdb.connect(config={"threads": 4, "autoinstall_known_extensions": False})
    db.register_filesystem(s3.ForDuckDB("bucket"))
    assert db.sql("SELECT n, m FROM 's3://bucket/rows.parquet' ORDER BY n").fetchall() == [
        (n, n) for n in range(600)
    ]
    assert db.sql("SELECT sum(n) FROM 's3://bucket/rows.csv'").fetchall() == [(3,)]

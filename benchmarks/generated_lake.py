"""A finished lake of any size, from the rows of a small one: python -m benchmarks.generated_lake SMALL OUT

Each object has its own ids, fingerprints, scores and vector. Beside the captions, one object in fifty failed,
one in fifty is a duplicate and one in a hundred was reviewed. To fit a disk, an object keeps one dialogue a
view and one view's vector, and only the first partitions, which head the review queue, keep their pictures
and clouds.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import typer
from deltalake import write_deltalake

from trimarf_assets.engine.lakes import STAGES, open_lake
from trimarf_assets.lake import query
from trimarf_assets.lake.delta import row_groups
from trimarf_assets.lake.schemas import DUPLICATES, OBJECTS, REVIEW_DECISIONS
from trimarf_assets.lake.store import Lake
from trimarf_assets.lake.table import BYTES, Table
from trimarf_assets.lake.upgrade import upgrade

_PARTITION, _AT_ONCE, _WITH_PICTURES = 1000, 100_000, 2000
_TABLES = (OBJECTS, *(stage.table for stage in STAGES.values()))
_NUMBERED = """
    CREATE OR REPLACE TABLE numbered AS
    SELECT
        range AS n,
        models.id AS model,
        md5(n::VARCHAR)[:24] AS new_id,
        md5(new_id) AS content,
        'source' || n // {partition} % 4 AS new_source,
        printf('%s-%04d', new_source, n // {partition} // 4 + 1) AS new_batch,
        n % 51 = 50 AS fails,
        hash(n) % 1000 / 1000 AS luck
    FROM range({start}, {stop}) JOIN models ON models.number = range % {models}
"""


def generate(small: Path, out: Path, captions: int = 1_000_000) -> None:
    source, lake = open_lake(small), open_lake(out)
    upgrade(lake, source.settings())
    digests = {each.stage: each.digest for each in source.recipes() if each.is_present}
    db = query.connect(source)
    db.execute(
        "CREATE TABLE models AS "
        "SELECT object_id AS id, row_number() OVER (ORDER BY object_id) - 1 AS number FROM captions"
    )
    for table in _TABLES:
        first = " WHERE sample = 0" if "sample" in table.key else ""
        db.execute(f"CREATE TABLE small_{table.name} AS FROM (FROM raw.{table.name}\n){first}")
    db.execute("""
        DELETE FROM small_view_embeddings WHERE view > (SELECT min(view) FROM small_view_embeddings)
    """)
    total, models = captions + captions // 50, query.count(db, "models")
    for start in range(0, total, _AT_ONCE):
        stop = min(start + _AT_ONCE, total)
        db.execute(_NUMBERED.format(partition=_PARTITION, start=start, stop=stop, models=models))
        for table in _TABLES:
            rows = db.sql(_rows(table, digests)).to_arrow_table()
            _write(lake, table, _with_noise(rows, start) if table.name == "view_embeddings" else rows)
        _write(lake, DUPLICATES, db.sql(_DUPLICATES).to_arrow_table())
        _write(lake, REVIEW_DECISIONS, db.sql(_DECISIONS).to_arrow_table())


def _rows(table: Table, digests: dict[str, str]) -> str:
    def fingerprint(stage: str) -> str:
        return f"md5(content || '{digests[stage]}')"

    own = {"object_id": "new_id", "batch": "new_batch", "content_hash": "content"}
    own |= {column.name: "NULL" for column in table.columns if column.name == "up"}
    kept = "true"
    if table is OBJECTS:
        own |= {"source": "new_source", "first_batch": "new_batch", "position": "n"}
        own |= {"source_id": "md5(content)", "sha256": "sha256(content)", "path": "md5(content) || '.glb'"}
        own |= {"uri": "'https://example.org/' || md5(content) || '.glb'"}
        own |= {"license": "['CC0-1.0', 'CC-BY-4.0', NULL][n % 3 + 1]"}
    else:
        inputs = ", ".join(fingerprint(read) for read in table.reads if read in STAGES)
        own |= dict.fromkeys(("recipe", "fingerprint", "result"), fingerprint(table.name))
        own |= {"inputs": f"[{inputs}]::VARCHAR[]"}
        own |= {"run_id": "md5(new_batch)"}
        own |= {
            c.name: f"if(n < {_WITH_PICTURES}, {c.name}, ''::BLOB)" for c in table.columns if c.type == BYTES
        }
        kept = "NOT fails"
    if table.name == "renders":
        own |= {"error_kind": "if(fails, 'unreadable', NULL)", "error": "if(fails, 'Not a model.', NULL)"}
        kept = "(NOT fails OR view = (SELECT min(view) FROM small_renders))"
    if table.name == "cloud_embeddings":
        own |= {"embedding": "[]::FLOAT[]"}
    if table.name == "gated_captions":
        own |= {"caption": "caption || ' It has ' || n % 9973 || ' parts.'", "score": "score + luck / 100"}
        own |= {
            "name_certainty": f"name_certainty + luck / 100 - (n < {_WITH_PICTURES})::INT * name_certainty"
        }
    if table.name == "review_flags":
        more = "['uncertain_name', 'vague_name', 'missing_texture']"
        own |= {"reasons": f"if(n < {_WITH_PICTURES} AND len(reasons) > 0, {more}, reasons)"}
    replaced = ", ".join(f'{value} AS "{name}"' for name, value in own.items())
    return f"""
        SELECT small.* REPLACE ({replaced})
        FROM numbered JOIN small_{table.name} AS small ON small.object_id = model
        WHERE {kept} ORDER BY n
    """


_DUPLICATES = """
    SELECT new_id AS object_id, md5((n - 7)::VARCHAR)[:24] AS original_id, 0.99 AS similarity
    FROM numbered WHERE n % 51 = 7
"""
_DECISIONS = """
    SELECT
        content AS decision_id, new_id AS object_id, content AS content_hash, 'edit' AS decision,
        'A grey thing.' AS caption, 'thing' AS name, NULL AS shown, NULL AS shown_view, NULL AS picked_view,
        NULL AS undoes, 'generated' AS reviewer, now() AS decided_at, NULL AS replaces
    FROM numbered WHERE n % 102 = 3
"""


def _with_noise(rows: pa.Table, seed: int) -> pa.Table:
    """In steps of 1/512, which Parquet stores in a byte."""
    vectors = rows["embedding"].combine_chunks()
    values = np.round(vectors.flatten().to_numpy() * 512)
    values += np.random.default_rng(seed).integers(-8, 9, len(values), np.int8)
    column = rows.schema.get_field_index("embedding")
    return rows.set_column(column, "embedding", pa.ListArray.from_arrays(vectors.offsets, values / 512))


def _write(lake: Lake, table: Table, rows: pa.Table) -> None:
    write_deltalake(
        lake.delta(table.name), rows.cast(table.schema), mode="append", writer_properties=row_groups(table)
    )


if __name__ == "__main__":
    typer.run(generate)

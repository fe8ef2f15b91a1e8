"""Grouping: how well it finds copies, and what it takes in a large lake.

python -m benchmarks.groups copies FOLDER WORK
python -m benchmarks.groups generate LAKE --objects 1000000 && python -m benchmarks.groups memory LAKE
"""

import resource
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import trimesh
import typer
from deltalake import write_deltalake
from scipy.spatial.transform import Rotation

import trimarf_assets
from trimarf_assets.engine import groups
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.geometry.files import ModelFile, list_models
from trimarf_assets.geometry.loaders.any_format import load_model
from trimarf_assets.geometry.storage import Store
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake
from trimarf_assets.settings.geometry import Limits

app = typer.Typer()

FORMATS = ("stl", "obj", "ply", "glb")


def write_copy(original: ModelFile, path: Path, random: np.random.Generator) -> None:
    """All the file's triangles in one colour, at any angle, size and place. The suffix gives the format."""
    with closing(Store(original.root, Limits())) as store:
        parts = [part for part in load_model(store, original.path).parts if part.corners == 3]
    mesh = trimesh.util.concatenate(
        trimesh.Trimesh(part.positions, part.indices, process=False).apply_transform(pose)
        for part in parts
        for pose in part.poses
    )
    size = 10 ** random.uniform(-1, 3)
    turned = Rotation.random(rng=random).apply(mesh.vertices - mesh.bounds.mean(axis=0))
    mesh.vertices = (turned / mesh.scale + random.normal(size=3)) * size
    mesh.visual.vertex_colors = (*random.integers(256, size=3), 255)
    mesh.export(path)


@app.command()
def copies(folder: Path, work: Path, each: int = 2) -> None:
    """Copies of every model in FOLDER arrive after the originals. WORK gets them, and the lake."""
    (work / "copies").mkdir(parents=True, exist_ok=True)
    made = []
    for number, path in enumerate(path for path in list_models(folder) for _ in range(each)):
        name = f"{number}.{FORMATS[number % len(FORMATS)]}"
        write_copy(ModelFile(folder, path), work / "copies" / name, np.random.default_rng(number))
        made.append((path, name))
    for source in (folder, work / "copies") if each else (folder,):
        settings = {"mesh.up": "y", "mesh.front": "file"}  # which spares the models
        trimarf_assets.run(source, lake=work / "lake", until="groups", settings=settings)
    db = trimarf_assets.connect(work / "lake")
    group = dict(db.sql("SELECT path, group_id FROM objects JOIN groups USING (object_id)").fetchall())
    missed = [(path, name) for path, name in made if group.get(name, "none") != group.get(path)]
    print(f"{len(made) - len(missed)} of {len(made)} copies joined their group. Missed: {missed}")
    merged = db.sql("""
        SELECT copy.path, original.path FROM duplicates JOIN objects AS copy USING (object_id)
        JOIN objects AS original ON original.object_id = original_id WHERE copy.source <> 'copies'
    """).fetchall()
    print(f"{len(merged)} of {len(group) - len(made)} originals joined another's group: {merged}")


@app.command()
def generate(lake: Path, objects: int = 1_000_000, grouped: int = 0) -> None:
    """A lake with only a catalog and signatures. These lie in a thousand clusters, as kinds of object do.

    The first `grouped` objects have a group each already, which is what takes the most memory.
    """
    Change(opened := open_lake(lake)).apply()
    random = np.random.default_rng(0)
    kinds, slopes = random.uniform(0, 0.3, (1000, 20)), random.normal(0, 0.02, (1000, 6, 20))
    for start in range(0, objects, 100_000):
        size = min(100_000, objects - start)
        catalog = query.empty_database(opened).sql(f"""
            SELECT md5(n::TEXT)[:24] AS object_id, sha256(n::TEXT) AS content_hash, n AS position,
                printf('generated-%04d', n // 1000 + 1) AS batch, false AS missing
            FROM range({start}, {start + size}) AS numbers(n)
        """).to_arrow_table()  # fmt: skip
        kind = random.integers(1000, size=size)
        signatures = kinds[kind] + np.einsum("nk,nkd->nd", random.normal(size=(size, 6)), slopes[kind])
        vectors = pa.FixedSizeListArray.from_arrays(signatures.astype(np.float32).ravel(), 20)
        _append(opened, "objects", catalog)
        _append(opened, "shapes", catalog.append_column("signature", vectors))
        known = catalog.slice(0, max(grouped - start, 0))
        marks = {"group_id": known["object_id"], "split": pa.repeat("train", len(known))}
        _append(opened, "groups", pa.table(dict(zip(known.column_names, known.columns, strict=True)) | marks))


def _append(lake: Lake, name: str, rows: pa.Table) -> None:
    schema = lake.layout.tables[name].schema
    columns = [rows[f.name] if f.name in rows.schema.names else pa.nulls(len(rows)) for f in schema]
    write_deltalake(lake.delta(name), pa.table(columns, schema.names).cast(schema), mode="append")


@app.command()
def memory(lake: Path, limit: str = groups._MEMORY) -> None:
    """Groups a generated lake. It has no clouds, so one newcomer in ten is said to match its candidate.

    `limit` is DuckDB's. Scale it down with the lake, to see whether a larger one would fit.
    """

    def judged(location: str, places: dict, questions: list, least: float) -> list:
        return [None if number % 10 else (candidates[0], 1.0) for number, candidates in questions]

    with patch.multiple(groups, _judged=judged, allotted_cores=lambda: 1, _MEMORY=limit):
        groups.update_groups(open_lake(lake))
    seconds, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    objects = query.count(query.connect(open_lake(lake)), "groups")
    print(f"{objects:,} objects: {seconds:.0f} s of CPU, {peak:.2f} GB")


if __name__ == "__main__":
    app()

"""The objects of Objaverse-XL, Objaverse 1.0 and ABO, as SELECTs over their indexes."""

import glob
import uuid
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.query import Connection
from trimarf_assets.lake.store import among, literal
from trimarf_assets.sources import objaverse
from trimarf_assets.sources.listing import column, read_listing
from trimarf_assets.sources.spec import Selection, Spec, selection
from trimarf_assets.sources.web import Web

ABO = "https://amazon-berkeley-objects.s3.amazonaws.com/3dmodels"
_ID_HEADINGS = ("fileidentifier", "uid", "3dmodel_id", "source_id", "id", "sha256")


def data_set(db: Connection, spec: Spec, web: Web) -> str:
    """With the columns `key`, `source_id`, `path`, `uri`, `license`, `hint`, `sha256` and `error`."""
    chosen = selection(spec)
    rows = {"objaverse-xl": _xl, "objaverse": _v1, "abo": _abo}[spec.kind](db, chosen, web)
    for key, values in (("type", [name.lstrip(".") for name in chosen.type]), ("license", chosen.license)):
        if values:
            check_known(db, rows, key, values)
            rows = f"FROM ({rows}) WHERE {among(f'lower({key})', values)}"
    if chosen.ids:
        ids = _registered(db, pa.table({"id": _read_ids(chosen.ids)}))
        # By the data set's id, by its last part (a Sketchfab uid), or by digest (as Cap3D has them).
        rows = f"""FROM ({rows}) WHERE source_id IN (FROM {ids}) OR sha256 IN (SELECT lower(id) FROM {ids})
            OR string_split(uri, '/')[-1] IN (FROM {ids})"""
    if chosen.sample:
        rows = (
            f"FROM ({rows}) ORDER BY md5_number(concat({chosen.seed}, ' ', source_id)) LIMIT {chosen.sample}"
        )
    limit = f"LIMIT {chosen.limit}" if chosen.limit else ""
    return f"SELECT source_id AS key, * EXCLUDE (type) FROM ({rows}) {limit}"


def _xl(db: Connection, chosen: Selection, web: Web) -> str:
    origins = [name for name in objaverse.ORIGINS if name in (chosen.origin or objaverse.ORIGINS)]
    if chosen.alignment and not (origins := [name for name in origins if name in ("github", "sketchfab")]):
        raise TrimarfError("Only github and sketchfab have an alignment subset.")
    selects = []
    for origin in origins:
        name = f"{origin}/{'alignment' if chosen.alignment else origin}.parquet"
        index = objaverse.index_file(f"{objaverse.XL}/{name}", web, objaverse.home() / name)
        path, hint = "'model.' || lower(fileType)", "NULL::VARCHAR"
        if origin == "github":
            path = "array_to_string(string_split(fileIdentifier, '/')[8:], '/')"
            hint = "parse_filename(fileIdentifier, true)"
        is_valid = f"regexp_full_match(fileIdentifier, {literal(objaverse.ORIGINS[origin].pattern)})"
        selects.append(f"""
            SELECT
                fileIdentifier AS source_id, coalesce({path}, 'model') AS path, fileIdentifier AS uri,
                license::VARCHAR AS license, {hint} AS hint,
                nullif(lower(sha256), '') AS sha256, fileType AS type,
                if({is_valid}, NULL, 'The identifier is not an address at {origin}.') AS error
            FROM read_parquet({_pattern(index)}, hive_partitioning = false) WHERE fileIdentifier IS NOT NULL
        """)
    return " UNION ALL ".join(selects)


def _v1(db: Connection, chosen: Selection, web: Web) -> str:
    paths: dict[str, str] = objaverse.v1_index("object-paths.json.gz", web)
    wanted = [set(_read_ids(chosen.ids))] if chosen.ids else []
    if chosen.lvis:
        wanted.append(
            {uid for uids in objaverse.v1_index("lvis-annotations.json.gz", web).values() for uid in uids}
        )
    uids = [uid for uid in paths if all(uid in ids for ids in wanted)]
    # Licences and titles lie in 160 files, of which only those that the selection needs are downloaded.
    uids = uids if chosen.license or chosen.sample else uids[: chosen.limit]
    facts: dict[str, tuple[str | None, str | None]] = {}
    for shard in sorted({paths[uid].split("/")[1] for uid in uids if paths[uid].count("/") == 2}):
        if shard.replace("-", "").isdigit():
            metadata = objaverse.v1_index(f"metadata/{shard}.json.gz", web)
            facts |= {uid: (about.get("license"), about.get("name")) for uid, about in metadata.items()}
    columns = {"source_id": uids} | {
        name: [facts.get(uid, (None, None))[number] for uid in uids]
        for number, name in enumerate(("license", "hint"))
    }
    index = _registered(db, pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string()))))
    return f"""
        SELECT *, 'model.glb' AS path, 'https://sketchfab.com/3d-models/' || source_id AS uri,
            NULL::VARCHAR AS sha256, 'glb' AS type,
            if(regexp_full_match(source_id, '[\\w-]+'), NULL, 'The id is not a Sketchfab id.') AS error
        FROM {index}
    """


def _abo(db: Connection, chosen: Selection, web: Web) -> str:
    index = objaverse.index_file(f"{ABO}/metadata/3dmodels.csv.gz", web)
    return f"""
        SELECT "3dmodel_id" AS source_id, path, '{ABO}/original/' || path AS uri, 'CC BY 4.0' AS license,
            NULL::VARCHAR AS hint, NULL::VARCHAR AS sha256, 'glb' AS type, NULL::VARCHAR AS error
        FROM read_csv({_pattern(index)}, header = true, all_varchar = true, hive_partitioning = false)
    """


def check_known(db: Connection, rows: str, key: str, values: Collection[str]) -> None:
    """Refuses a value, in lower case, that the column `key` nowhere holds."""
    known = [
        value
        for (value,) in db.execute(f"SELECT DISTINCT {key} FROM ({rows}) ORDER BY 1").fetchall()
        if value
    ]
    if unknown := set(values) - {value.lower() for value in known}:
        raise TrimarfError(
            f"No object has the {key} {min(unknown)!r}. They have: {'; '.join(known) or 'none'}."
        )


def _read_ids(path: Path) -> list[str]:
    frame = read_listing(path, _ID_HEADINGS)
    if (name := column(frame, (*_ID_HEADINGS, "line"))) is None:
        raise TrimarfError(
            f"{path} must have one id a line, or one of the columns: {', '.join(_ID_HEADINGS)}."
        )
    return frame[name].drop_nulls().cast(str).to_list()


def _registered(db: Connection, rows: pa.Table) -> str:
    db.register(name := f"given_{uuid.uuid4().hex}", rows)
    return name


def _pattern(path: Path) -> str:
    return literal(glob.escape(str(path)))

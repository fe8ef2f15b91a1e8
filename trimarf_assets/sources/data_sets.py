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
from trimarf_assets.sources.addresses import bare
from trimarf_assets.sources.listing import column, read_listing
from trimarf_assets.sources.spec import Spec, Subset, subset
from trimarf_assets.sources.web import Web

ABO = "https://amazon-berkeley-objects.s3.amazonaws.com/3dmodels"
_EXAMPLES = 3
_ID_HEADINGS = ("fileidentifier", "uid", "3dmodel_id", "source_id", "id", "sha256", "object_id")


def data_set(db: Connection, spec: Spec, web: Web, notes: list[str]) -> str:
    """With the columns `source_id`, `path`, `uri`, `license`, `hint`, `sha256` and `error`."""
    chosen = subset(spec)
    rows = {"objaverse-xl": _xl, "objaverse": _v1, "abo": _abo}[spec.kind](db, chosen, web)
    for key, values in (("type", [name.lstrip(".") for name in chosen.type]), ("license", chosen.license)):
        if values:
            check_known(db, rows, key, values)
            rows = f"FROM ({rows}) WHERE {among(f'lower({key})', values)}"
    if chosen.ids:
        rows = _listed_in(db, rows, chosen.ids, notes)
    if chosen.sample:
        rows = (
            f"FROM ({rows}) ORDER BY md5_number(concat({chosen.seed}, ' ', source_id)) LIMIT {chosen.sample}"
        )
    limit = f"LIMIT {chosen.limit}" if chosen.limit else ""
    return f"SELECT * EXCLUDE (type) FROM ({rows}) {limit}"


def _listed_in(db: Connection, rows: str, path: Path, notes: list[str]) -> str:
    """By the data set's id, by its last part (a Sketchfab uid), or by digest (as Cap3D has them)."""
    wanted = read_ids(path)
    ids = _registered(db, pa.table({"id": pa.array(list(wanted), pa.string())}))
    names = ("lower(source_id)", "lower(string_split(uri, '/')[-1])", "sha256")
    matching = " OR ".join(f"{name} IN (FROM {ids})" for name in names)
    db.execute(f"CREATE TEMP TABLE {ids}_rows AS FROM ({rows}) WHERE {matching}")
    found = db.execute(f"SELECT unnest([{', '.join(names)}]) FROM {ids}_rows").fetchall()
    if unmatched := sorted(wanted.keys() - {name for (name,) in found}):
        examples = ", ".join(bare(wanted[name]) for name in unmatched[:_EXAMPLES])
        notes.append(
            f"{len(unmatched):,} of the {len(wanted):,} ids in {path} match no object, such as {examples}."
        )
    return f"FROM {ids}_rows"


def _xl(db: Connection, chosen: Subset, web: Web) -> str:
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


def _v1(db: Connection, chosen: Subset, web: Web) -> str:
    paths: dict[str, str] = objaverse.v1_index("object-paths.json.gz", web)
    wanted = [set(read_ids(chosen.ids))] if chosen.ids else []
    if chosen.lvis:
        categories = objaverse.v1_index("lvis-annotations.json.gz", web).values()
        wanted.append({uid.lower() for uids in categories for uid in uids})
    uids = [uid for uid in paths if all(uid.lower() in ids for ids in wanted)]
    # Licences and titles lie in 160 files, of which only those that the selection needs are downloaded.
    uids = uids if chosen.license or chosen.sample or chosen.ids else uids[: chosen.limit]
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


def _abo(db: Connection, chosen: Subset, web: Web) -> str:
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


def read_ids(path: Path) -> dict[str, str]:
    """Each as it is compared, with the way that it was written."""
    frame = read_listing(path, _ID_HEADINGS)
    if (name := column(frame, (*_ID_HEADINGS, "line"))) is None:
        raise TrimarfError(
            f"{path} must have one id a line, or one of the columns: {', '.join(_ID_HEADINGS)}."
        )
    written = frame[name].drop_nulls().cast(str)
    return {(objaverse.sketchfab_uid(id_) or id_).lower(): id_ for id_ in written}


def _registered(db: Connection, rows: pa.Table) -> str:
    db.register(name := f"given_{uuid.uuid4().hex}", rows)
    return name


def _pattern(path: Path) -> str:
    return literal(glob.escape(str(path)))

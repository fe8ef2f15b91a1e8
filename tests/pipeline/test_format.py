import json
import shutil
from pathlib import Path

import pyarrow as pa
import pytest

from tests.lakes import sql, trimarf
from trimarf_assets.cli.shard import Shard
from trimarf_assets.lake.schemas import OPTIONAL, SETTINGS, TABLES
from trimarf_assets.lake.store import Lake


def test_a_lake_of_format_1_opens_whole_with_nothing_to_redo(tmp_path, models):
    """The fixture is two sample objects, captioned by the first release. It is never to be made again."""
    shutil.unpack_archive(Path(__file__).with_name("lake-format-1.zip"), tmp_path)
    empty = {name for name in TABLES if not sql(tmp_path, f"FROM {name}")}
    assert empty == {"duplicates", "review_decisions", "removals", "evaluations", *OPTIONAL}
    assert sql(tmp_path, "SELECT count(*) FROM captions WHERE caption <> ''") == sql(
        tmp_path, "SELECT count(*) FROM objects"
    )
    assert sql(tmp_path, "FROM pending") == []
    trimarf("run", "--lake", tmp_path, "--set", "review.min_name_certainty=0.1").succeeds()
    assert not models.vlm.calls


def test_an_unknown_format_is_refused_by_name(lake):
    row = {"number": 99, "format_version": 7, "settings": json.dumps({})}
    Lake(lake).append(SETTINGS, pa.Table.from_pylist([row], SETTINGS.schema))
    trimarf("status", "--lake", lake).fails("format version 7")


@pytest.mark.parametrize("first", [0, 1])
def test_shards_share_out_every_partition_once(first):
    batches = [f"b{number}" for number in range(13)]
    shares = [Shard.parse(f"{index}/3").of(batches)[0] for index in range(first, first + 3)]
    assert sorted(batch for share in shares for batch in share) == sorted(batches)

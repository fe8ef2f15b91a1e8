import json

import pyarrow as pa
import pytest

from tests.lakes import trimarf
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.engine.shard import Shard
from trimarf_assets.lake.schemas import SETTINGS


def test_an_unknown_format_is_refused_by_name(lake):
    row = {"number": 99, "format_version": 7, "settings": json.dumps({})}
    open_lake(lake).append(SETTINGS, pa.Table.from_pylist([row], SETTINGS.schema))
    trimarf("status", "--lake", lake).fails("format version 7")


@pytest.mark.parametrize("first", [0, 1])
def test_shards_share_out_every_partition_once(first):
    batches = [f"b{number}" for number in range(13)]
    shares = [Shard.parse(f"{index}/3").of(batches)[0] for index in range(first, first + 3)]
    assert sorted(batch for share in shares for batch in share) == sorted(batches)

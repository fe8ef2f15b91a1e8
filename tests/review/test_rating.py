import shutil

import pyarrow as pa

from tests.lakes import sql
from trimarf_assets.engine.lakes import STAGES, open_lake
from trimarf_assets.lake import query


def with_other_captions(lake, place):
    """A copy in which all but the vase are called a thing."""
    other = open_lake(shutil.copytree(lake, place))
    rows = query.rows(query.connect(other), "FROM raw.gated_captions WHERE name <> 'vase'")
    table = STAGES["gated_captions"].table
    changed = pa.Table.from_pylist([row | {"caption": "A thing."} for row in rows], table.schema)
    other.replace_objects(table, rows[0]["batch"], changed)
    return str(place)


def test_ratings_reach_the_right_lake_whichever_side_it_was_on(lake, tmp_path, open_page):
    page = open_page(lake, against=with_other_captions(lake, tmp_path / "other"))
    dealt = page.post("/api/pairs", json={}).json()
    assert (dealt["shared"], dealt["same"], len(dealt["pairs"])) == (3, 1, 2)
    assert set(dealt["pairs"][0]) == {"pair", "captions", "object_id", "batch", "content_hash"}

    for pair in dealt["pairs"]:
        ratings = [2 if caption == "A thing." else 5 for caption in pair["captions"]]
        page.post("/api/rate", json={"pair": pair["pair"], "ratings": ratings}).raise_for_status()
    results = "SELECT pairs, mean_rating, other_mean_rating, wins, losses FROM rating_results"
    assert sql(lake, results) == [(2, 5, 2, 2, 0)]
    assert page.post("/api/pairs", json={}).json()["pairs"] == []

    page.post("/api/rate", json={"pair": pair["pair"], "ratings": None}).raise_for_status()
    assert page.get("/api/results").json()[0]["pairs"] == 1
    assert page.post("/api/rate", json={"pair": pair["pair"], "ratings": [6, 1]}).status_code == 422

from itertools import pairwise

from tests.lakes import remove, sql, trimarf
from tests.review.captions import recaption, with_other_captions
from trimarf_assets.review import rating

RESULTS = "SELECT pairs, mean_rating, other_mean_rating, wins, losses FROM rating_results"


def rate(page, pair):
    page.ask("rate", pair=pair["pair"], ratings=[2 if text == "A thing." else 5 for text in pair["captions"]])


def test_ratings_reach_the_right_lake_whichever_side_it_was_on(lake, tmp_path, open_page):
    page = open_page(lake, against=with_other_captions(lake, tmp_path / "other"))
    dealt = page.ask("pairs")
    assert (dealt["shared"], dealt["same"], len(dealt["pairs"])) == (3, 1, 2)
    assert set(dealt["pairs"][0]) == {"pair", "captions", "object_id", "batch", "content_hash"}

    for pair in dealt["pairs"]:
        rate(page, pair)
    assert sql(lake, RESULTS) == [(2, 5, 2, 2, 0)]
    assert page.ask("pairs")["pairs"] == [] and page.ask("tally")["result"]["wins"] == 2

    page.ask("rate", pair=pair["pair"], ratings=None)
    assert sql(lake, RESULTS)[0][0] == 1
    assert page.post("/api/rate", json={"pair": pair["pair"], "ratings": [6, 1]}).status_code == 422

    recaption(tmp_path / "other", "caption = 'A thing.'", caption="Another thing.")
    assert page.ask("pairs")["rated"] == 0 and page.ask("tally")["result"] is None


def test_a_pair_that_was_dealt_before_a_takedown_is_not_stored(lake, tmp_path, open_page):
    page = open_page(lake, against=with_other_captions(lake, tmp_path / "other"))
    pair = page.ask("pairs")["pairs"][0]
    remove(lake, pair["object_id"])
    assert "removed" in page.post("/api/rate", json={"pair": pair["pair"], "ratings": [5, 1]}).json()["error"]
    assert sql(lake, "FROM ratings") == []


def test_the_tally_never_moves_by_fewer_than_ten_pairs():
    for every in (10, 21, 40, 49):
        told = sorted({rating.tallied(rated, every) for rated in range(every + 1)})
        assert told[-1] == every and min(b - a for a, b in pairwise(told)) >= 10
    assert rating.tallied(25, 100) == 20


def test_a_variant_tried_again_with_other_settings_starts_with_no_ratings(lake, open_page):
    def tried(threshold):
        trimarf("variant", "try", "v", "--lake", lake, "--set", f"gate.threshold={threshold}").succeeds()
        return [name for (name,) in sql(lake, "SELECT other_lake FROM rating_results")]

    tried(0.3)
    recaption(lake / "variants" / "v", "name = 'vase'", caption="A thing.")
    page = open_page(lake, against="v")
    rate(page, *page.ask("pairs")["pairs"])
    assert tried(0.3) == ["v"]
    [earlier] = tried(0.4)
    assert earlier.startswith("v (until 20") and sql(lake, RESULTS) == [(1, 5, 2, 1, 0)]

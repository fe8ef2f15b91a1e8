from tests.lakes import sql, trimarf
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import open_lake

NEW = "It has a lid."
CAPTIONS = "FROM captions ORDER BY 1"


def test_a_variant_is_tried_compared_and_adopted_without_paying_twice(lake, models):
    before, answer = sql(lake, CAPTIONS), models.vlm.answer
    models.vlm.answer = lambda chat, sample: answer(chat, sample) if chat.max_tokens <= 12 else NEW
    trimarf("variant", "try", "two", "--lake", lake, "--set", "dialogue.samples=2", "--sample", 2).succeeds()
    assert len({chat.images for chat in models.vlm.chats if chat.samples == 2}) >= 2
    assert sql(lake, CAPTIONS) == before

    out = trimarf("variant", "compare", "two", "--lake", lake).succeeds().out
    assert "two changes: dialogue.samples" in out and "2 of 2 captions differ" in out and "tokens" in out

    trimarf("variant", "try", "two", "--lake", lake, "--sample", 3).succeeds()
    trimarf("variant", "adopt", "two", "--lake", lake).fails("--yes")
    trimarf("variant", "adopt", "two", "--lake", lake, "--yes").succeeds()
    models.vlm.calls.clear()
    trimarf("run", "--lake", lake).succeeds()
    assert not models.vlm.calls
    trimarf("variant", "drop", "two", "--lake", lake).succeeds()
    assert not open_lake(lake).variants()
    assert sql(lake, "SELECT count(*) FROM captions WHERE caption LIKE '%lid%'") == [(3,)]


def test_adopting_keeps_the_fields_and_splits_that_the_lake_has_gained_since(lake):
    Change(open_lake(lake), pairs=["fields.dropped=[a, b]"]).apply()
    tried = ("--set", "fields.kind=[barrel, tree]", "--set", "gate.threshold=0.3")
    trimarf("variant", "try", "v", "--lake", lake, "--sample", 1, *tried).succeeds()
    Change(open_lake(lake), pairs=["fields.room=[hall]", "fields.dropped=null", "splits.test=0.5"]).apply()
    trimarf("variant", "adopt", "v", "--lake", lake).succeeds()
    adopted = open_lake(lake).settings()
    assert (list(adopted.fields), adopted.splits.test, adopted.gate.threshold) == (["room", "kind"], 0.5, 0.3)


def test_an_ablation_reuses_the_stored_candidates(lake, models):
    trimarf("variant", "try", "greedy", "--lake", lake, "--set", "selection.strategy=max_score").succeeds()
    assert not models.vlm.calls
    assert sql(lake / "variants" / "greedy", "SELECT count(*) FROM captions") == [(3,)]
    assert "selection.strategy" in trimarf("variant", "list", "--lake", lake).succeeds().out


def test_a_name_can_not_reach_outside_the_lake(lake):
    trimarf("variant", "try", "../x", "--lake", lake).fails("lower-case letters")
    trimarf("variant", "drop", "..", "--lake", lake).fails("no variant named")

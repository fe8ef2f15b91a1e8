from tests.agents.objects import run, settings_of, thing
from tests.fakes import FakeModels, FakeVlm, describe


def naming(*names):
    """A VLM's answers, where its samples give the names in turn."""
    return lambda chat, n: f"It is a {names[n % len(names)]}." if chat.max_tokens <= 12 else describe(chat, n)


def named(vlm, *pairs, color="red", **facts):
    tables = run([thing(color, **facts)], settings_of("default", *pairs), FakeModels(vlm))
    views = tables["candidate_captions"].filter(kind="name")["view"].n_unique()
    return tables["gated_captions"]["name"].item(), tables["review_flags"]["reasons"].item().to_list(), views


def test_a_name_that_both_models_give_is_settled_from_one_view():
    assert named(FakeVlm()) == ("barrel", [], 1)


def test_the_vocabulary_corrects_a_vague_vlm():
    assert named(FakeVlm(naming("cylinder")))[0] == "barrel"
    name, reasons, _ = named(FakeVlm(naming("cylinder")), "naming.vocabulary=")
    assert name == "cylinder"
    assert "vague_name" in reasons


def test_a_name_in_doubt_takes_more_views_and_goes_to_review():
    vlm = FakeVlm(naming("drum", "keg", "bin", "tank", "urn"))
    _, reasons, views = named(vlm, "naming.vocabulary=", "naming.views=2")
    assert "uncertain_name" in reasons
    assert views == 2


def test_hints_are_opt_in_and_checked():
    def with_hint(hint, enabled):
        pairs = ("naming.vocabulary=", f"naming.hints={enabled}")
        return named(FakeVlm(naming("drum")), *pairs, hint=hint)[0]

    assert with_hint("Barrel_02.glb", enabled=True) == "barrel"
    assert with_hint("Barrel_02.glb", enabled=False) == "drum"
    assert with_hint("Teapot.glb", enabled=True) == "drum"


def test_the_name_of_a_colourless_object_claims_no_material():
    pairs, vlm = ["naming.vocabulary=stone statue"], FakeVlm(naming("object"))
    assert named(vlm, *pairs, color="gray")[0] == "stone statue"
    assert named(vlm, *pairs, color="gray", has_color=False)[0] == "statue"

"""From the taught VLM's captions, only whole clauses are dropped."""

from tests.agents.objects import OBLIQUE, picture, run, settings_of, thing
from tests.fakes import FakeModels, FakeVlm, describe
from trimarf_assets.engine import tools
from trimarf_assets.engine.lakes import STAGES
from trimarf_assets.models.revisions import pin

CAPTION = "A red barrel with two hoops, a brass tap and a round lid."


def captioned(*captions, doubted="nothing", pairs=(), **facts):
    def answer(chat, sample):
        return describe(chat, sample) if chat.max_tokens <= 12 else captions[sample % len(captions)]

    models = FakeModels(FakeVlm(answer, doubted=doubted))
    tables = run([thing("red", **facts)], settings_of("default", *pairs), models)
    reasons = tables["review_flags"]["reasons"].item().to_list()
    return tables["gated_captions"].row(0, named=True) | {"reasons": reasons}, models.vlm.chats


def test_every_question_shows_the_front_and_the_back_and_forces_no_words():
    row, chats = captioned(CAPTION)
    pair = tuple(picture("red", OBLIQUE.index(view)) for view in ("front_right", "back_left"))
    assert {(chat.images, chat.opening) for chat in chats} == {(pair, "")}
    assert "red" in chats[1].turns[0] and "Describe the barrel" in chats[1].turns[0]
    assert (row["caption"], row["short_caption"], row["long_caption"]) == (CAPTION, "A red barrel.", None)


def test_a_doubted_clause_goes_whole_with_its_tags():
    row, _ = captioned(CAPTION, doubted="tap")
    assert (row["caption"], row["reasons"]) == ("A red barrel with two hoops and a round lid.", [])
    assert (row["tags"], row["materials"]) == (["barrel", "red", "hoops", "lid"], [])
    assert captioned(CAPTION, doubted="tap", pairs=["scoring.verify=false"])[0]["caption"] == CAPTION


def test_a_doubted_head_is_flagged():
    row, _ = captioned(CAPTION, doubted="barrel", pairs=["review.min_truth=0.7"])
    assert row["caption"] == CAPTION and row["reasons"] == ["uncertain_caption"]


def test_a_plain_shader_shows_no_material():
    claims = ["A red plastic barrel with a round lid.", "A red barrel with a wooden lid."]
    assert captioned(*claims, textured=False)[0]["caption"] == "A red barrel."
    assert captioned(*claims, textured=True)[0]["caption"] in claims


def test_the_model_is_kept_from_words_that_no_view_could_support():
    def unsaid(**facts):
        naming, describing = captioned(CAPTION, **facts)[1]
        assert not naming.unsaid
        return {"wooden", "glass", "red", "gray"}.intersection(describing.unsaid)

    assert unsaid(textured=True) == set()
    assert unsaid(textured=False) == {"wooden"}
    assert unsaid(has_color=False) == {"wooden", "glass", "red"}


def test_no_colour_is_a_persons_own_and_no_coloured_thing_is_untextured():
    def answer(chat, sample):
        if chat.max_tokens <= 12:
            return "man."
        return ["A red man.", "An untextured man.", "A man with red arms and a red hat."][sample % 3]

    tables = run([thing("red")], settings_of("default", "naming.vocabulary="), FakeModels(FakeVlm(answer)))
    assert set(tables["caption_scores"]["text"]) == {"A man with a red hat."}


def test_a_mesh_of_many_faces_is_not_low_poly():
    def answer(chat, sample):
        if chat.max_tokens <= 12:
            return "barrel."
        return ["A low-poly red barrel.", "A red barrel."][sample % 2]

    def said(faces):
        settings, models = settings_of("default", "naming.vocabulary="), FakeModels(FakeVlm(answer))
        return set(run([thing("red", faces=faces)], settings, models)["caption_scores"]["text"])

    assert said(50_000) == {"A red barrel."} < said(500)


def test_only_the_captioner_has_the_adapter(monkeypatch):
    monkeypatch.setattr(tools, "local_vlm", lambda settings, adapter=None: adapter)
    default, paper = (tools.Toolbox(settings_of(profile), None) for profile in ("default", "paper"))
    assert default.captioner.is_file() and default.vlm is paper.captioner is None


def test_an_adapter_enters_the_fingerprint_by_its_content(models, tmp_path):
    def digest(name, content):
        (tmp_path / name).write_text(content)
        return STAGES["candidate_captions"].digest(
            pin(settings_of("default", f"taught.adapter={tmp_path / name}"))
        )

    shipped = STAGES["candidate_captions"].digest(pin(settings_of()))
    assert digest("a", "one") == digest("b", "one") not in (digest("a", "two"), shipped)

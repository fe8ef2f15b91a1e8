"""The small models' answers. The fake encoders know a picture by its colour, and a text by its words."""

import pytest

from tests.agents.objects import run, settings_of, thing
from tests.fakes import FakeModels, FakeVlm, describe
from trimarf_assets.agents.glossary import shipped_glossary
from trimarf_assets.agents.names import vocabulary_names
from trimarf_assets.models.vocabulary_store import _read
from trimarf_assets.shipped import RESOURCES


def answers(field, things=None, models=None):
    """Of a red barrel, a green tree and a blue vase."""
    things = things or [thing(color) for color in ("red", "green", "blue")]
    return run(things, settings_of("default", f"fields.mine={field}"), models)["field_answers"][
        "value"
    ].to_list()


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("[Plants, Containers]", ["Containers", "Plants", "other"]),
        ("[nature, tree, Home > Decoration]", ["other", "tree", "Home > Decoration"]),
        ("[garden, living_room]", ["other", "garden", "living_room"]),
        ('["A1: vases and barrels", "B2: cars"]', ["A1", "other", "A1"]),
        ("[crimson, green]", ["crimson", "green", "other"]),
        ("[花瓶: vase]", ["other", "other", "花瓶"]),
    ],
    ids=["kinds", "the narrower wins", "places", "explained", "colours", "another language"],
)
def test_a_closed_list(field, expected):
    assert answers(field) == expected


def test_our_grey_is_no_colour():
    assert answers("[gray, red]", [thing("gray", has_color=False)]) == ["other"]
    assert answers("[gray, red]", [thing("gray")]) == ["gray"]


def test_the_glossary_decides_where_the_vlm_is_silent_but_not_on_a_negation():
    def answer(chat, sample):
        return "Maybe" if chat.turns[0].endswith("yes or no.") else describe(chat, sample)

    models = FakeModels(FakeVlm(answer))
    assert answers("Is this object a plant?", models=models) == ["false", "true", "false"]
    assert len(set(answers("Is it not a plant?", models=models))) == 1


def test_the_glossary_covers_the_vocabulary_and_its_embeddings_ship():
    glossary = shipped_glossary()
    names = vocabulary_names((RESOURCES / "words" / "vocabulary.txt").read_text(encoding="utf-8"))
    assert set(names) <= set(glossary.things)
    shipped = [_read(path).keys() for path in (RESOURCES / "calibrations").glob("*.npz")]
    assert any(set(glossary.terms) <= texts for texts in shipped)
    found = [glossary.find(name) for name in ("oak dining chairs", "can of beans", "cane", "brown")]
    assert [place and glossary.things[place] for place in found] == ["dining chair", "can", "cane", None]

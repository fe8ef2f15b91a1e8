import pytest

from trimarf_assets.agents.attributes import attributes
from trimarf_assets.agents.names import name_in, name_in_hint, vocabulary_names
from trimarf_assets.agents.phrases import join, split
from trimarf_assets.agents.wording import about_the_object, with_article


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("The image shows a 3D model of a red chair on a white background.", "A red chair."),
        ("This is a low-poly oak tree, viewed from the front.", "An oak tree."),
        ("In this image we can see a lamp. The background is gray.", "A lamp."),
        ("Sure! Here is a description:\n\n**Object:** A mug.\n\nLet me know if you need more.", "A mug."),
        ("A chair with four legs. The chair has four legs.", "A chair with four legs."),
        ("A 3D printer with a glass bed.", "A 3D printer with a glass bed."),
        ("I'm sorry, I can't help with that.", ""),
    ],
)
def test_only_what_is_said_about_the_object_is_kept(answer, expected):
    assert " ".join(about_the_object(answer)) == expected


def test_an_answer_that_was_cut_off_ends_at_its_last_whole_thought():
    assert about_the_object("A van. It has a", cut_off=True) == ["A van."]
    assert about_the_object("A van with a door and a large", cut_off=True) == ["A van with a door."]


@pytest.mark.parametrize(
    ("answer", "name"),
    [
        ("It is a red sports car.", "sports car"),
        ("It is a small, light blue wooden stool with three legs.", "stool"),
        ("It is a pair of scissors.", "pair of scissors"),
        ("It is an orange.", "orange"),
        ("It is a glass of milk.", "glass of milk"),
        ("**Anvil**", "anvil"),
        ("This appears to be a 3D rendering of a fire hydrant, a street fixture.", "fire hydrant"),
        ("I cannot identify it.", None),
    ],
)
def test_the_name_in_an_answer(answer, name):
    assert name_in(answer) == name


def test_names_in_file_names_and_word_lists():
    assert name_in_hint("SM_OfficeChair_02_LOD0.glb") == "office chair"
    assert name_in_hint("8f7ae3b4802b.glb") is None
    assert vocabulary_names("# tools\nHammer\n\n hammer \nhex nut") == ["hammer", "hex nut"]


def test_articles():
    names = ["apple", "ukulele", "hourglass", "scissors", "bus", "pair of jeans"]
    assert [with_article(n).removesuffix(n).strip() for n in names] == ["an", "a", "an", "", "a", "a"]


def test_a_sentence_splits_into_parts_and_joins_again():
    sentence = "A cart with a red and white canopy, a pair of handles at the front and wheels."
    thing, parts = split(sentence)
    assert thing == "A cart"
    assert [part.phrase for part in parts] == ["a red and white canopy", "a pair of handles", "wheels"]
    assert join(thing, parts) == sentence
    assert join(*split("The doors have knobs, and the top is flat.")) == "The doors have knobs."


def test_attributes_say_only_what_the_caption_does():
    assert attributes("A grey wine glass with a wooden stem and a golden rim.", "wine glass") == {
        "short_caption": "A grey wine glass.",
        "colors": ["gray", "gold"],
        "materials": ["wood"],
        "tags": ["wine glass", "gray", "gold", "wood", "stem", "rim"],
    }

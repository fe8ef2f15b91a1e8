"""What is read from a caption, which is never changed for it."""

import pytest

from trimarf_assets.agents.names import name_in, name_in_hint, vocabulary_names
from trimarf_assets.agents.stated import attributes, gives_a_person_a_color, undenied
from trimarf_assets.agents.words import mentions, whole_sentences, with_article


def test_only_a_sentence_that_was_cut_off_is_left_out():
    assert whole_sentences('A van marked "Go."\nIt has a', cut_off=True) == 'A van marked "Go."'
    assert whole_sentences("赤い車。ドアが", cut_off=True) == "赤い車。"
    assert whole_sentences("A van. It has a door", cut_off=False) == "A van. It has a door"
    assert whole_sentences("A van with a door and a", cut_off=True) == "A van with a door and a"


@pytest.mark.parametrize(
    ("answer", "name"),
    [
        ("office chair.", "office chair"),
        ("mortar and pestle.", "mortar and pestle"),
        ("It is a red sports car.", "sports car"),
        ("It is a small, light blue wooden stool with three legs.", "stool"),
        ("It is a pair of scissors.", "pair of scissors"),
        ("It is an orange.", "orange"),
        ("It is a glass of milk.", "glass of milk"),
        ("A tan croissant of five faceted, overlapping segments.", "croissant"),
        ("**Anvil**", "anvil"),
        ("The object in the image is a red and white lighthouse.", "lighthouse"),
        ("This appears to be a 3D rendering of a fire hydrant, a street fixture.", "fire hydrant"),
        ("...", None),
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


def test_attributes_say_only_what_the_caption_does():
    caption = (
        "A grey wine glass with a wooden stem and a brass-colored, golden rim, without a blue metal foot."
    )
    assert attributes(caption, "wine glass", {"tags": ["stem", "foot"]}) == {
        "short_caption": "A grey wine glass.",
        "colors": ["gray", "gold"],
        "materials": ["wood"],
        "tags": ["wine glass", "gray", "gold", "wood", "stem"],
    }


@pytest.mark.parametrize(
    "caption",
    [
        "A cart without wheels, with a door.",
        "A cart with no wheels and a door.",
        "A cart with no roof, wheels or seat, but a door.",
        "A cart that has neither roof nor wheels. It has a door.",
        "A cart with a door instead of wheels.",
    ],
)
def test_what_is_denied_is_no_tag(caption):
    assert undenied(["wheels", "door", "vehicle"], caption) == ["door", "vehicle"]


def test_a_colour_of_a_person_is_told_from_that_of_their_things():
    theirs = ["A black man in a hat.", "A black-and-white woman.", "A brown child.", "A dark-skinned girl."]
    others = [
        "A man in a black hat.",
        "A red-haired woman with a black face mask.",
        "A white baby crib.",
        "A brown man's shoe.",
    ]
    assert all(map(gives_a_person_a_color, theirs)) and not any(map(gives_a_person_a_color, others))


def test_a_term_is_a_whole_word_only_where_a_script_has_words():
    assert mentions("Two Guns.", "gun") and mentions("黒い拳銃がある。", "銃")
    assert not mentions("A burgundy sofa.", "gun")

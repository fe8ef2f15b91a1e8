from itertools import product

import pytest

from trimarf_assets.agents.clauses import joined, kept, soundness, split

WOMAN = "A low-poly woman wearing a red and white jacket, jeans and black shoes, standing on a rock."


@pytest.mark.parametrize(
    ("caption", "claims"),
    [
        ("A fork.", ["A fork"]),
        ("A white and blue vase on a stand.", ["A white and blue vase", "on a stand"]),
        ("A tall standing lamp with a shade.", ["A tall standing lamp", "with a shade"]),
        ("A red painting with a frame.", ["A red painting", "with a frame"]),
        ("A dog, sitting.", ["A dog", "sitting"]),
        (
            "A hut with a knob on the door and sloping walls, topped by a flag.",
            ["A hut", "with a knob on the door", "with sloping walls", "topped by a flag"],
        ),
        (
            WOMAN,
            [
                "A low-poly woman",
                "wearing a red and white jacket",
                "wearing jeans",
                "wearing black shoes",
                "standing on a rock",
            ],
        ),
    ],
)
def test_a_caption_splits_into_claims_that_join_to_it_again(caption, claims):
    clauses = split(caption)
    assert [clause.claim for clause in clauses] == claims
    assert all(caption[clause.start : clause.end] == clause.text for clause in clauses)
    assert joined(clauses) == caption.replace("dog,", "dog")


@pytest.mark.parametrize(
    ("truths", "left"),
    [
        ([1, 0, 1, 1, 1], "A low-poly woman wearing jeans and black shoes, standing on a rock."),
        ([1, 1, 1, 0, 0], "A low-poly woman wearing a red and white jacket and jeans."),
        ([1, 0, 0, 0, 1], "A low-poly woman standing on a rock."),
        ([0, 0, 0, 0, 0], "A low-poly woman."),
    ],
)
def test_dropping_clauses_leaves_a_sentence(truths, left):
    assert kept(WOMAN, truths, 0.5).text == left


def test_what_is_left_says_exactly_what_was_not_dropped():
    claims = [clause.claim for clause in split(WOMAN)]
    for truths in product([0, 1], repeat=4):
        left = kept(WOMAN, [1, *truths], 0.5)
        assert [clause.claim for clause in split(left.text)] == [c for c in claims if c not in left.dropped]
        assert len(left.dropped) == truths.count(0)


def test_a_sure_head_is_worth_more_than_another_clause():
    assert kept(WOMAN, [0.95, 0.9, 0.9, 0.9, 0], 0.5).worth > kept(WOMAN, [0.7, *[0.9] * 4], 0.5).worth


@pytest.mark.parametrize(
    ("caption", "name", "sound"),
    [
        ("A goal with a net net.", "goal", [True, False]),
        ("A man in a black coat.", "man", [True, True]),
        ("A red stool with legs.", "office chair", [False, True]),
        ("A desk with a red top and a flat top on legs.", "desk", [True, True, False]),
        ("A door with two wooden doors.", "door", [True, False]),
        ("A blue bin with a blue body, a lid and dark blue feet.", "bin", [True, False, True, True]),
        ("A desk with a drawer and a small", "desk", [True, True, False]),
    ],
)
def test_some_clauses_never_stand(caption, name, sound):
    assert soundness(caption, name, cut_off=not caption.endswith(".")) == sound

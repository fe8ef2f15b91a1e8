import numpy as np
import pytest
import sacrebleu

from trimarf_assets.evaluation import metrics


@pytest.mark.parametrize(
    ("caption", "label", "right"),
    [
        ("A wooden table.", "coffee table", True),
        ("Two red pillows.", "pillow", True),
        ("A black boom box.", "boombox", True),
        ("A can of paint.", "can of soda", True),
        ("A green couch.", "sofa", True),
        ("A love seat.", "sofa", True),
        ("A seat.", "sofa", False),
        ("A vegetable.", "table", False),
        ("A box. It could be a table.", "table", False),
        ("", "table", False),
    ],
)
def test_type_accuracy_by_string(caption, label, right):
    assert metrics.names_it(caption, label, ["couch", "love seat"]) is right


def test_wilson_interval():
    estimate = metrics.share([True] * 81 + [False] * 19)
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx((0.81, 0.722, 0.875), abs=1e-3)


def test_a_tie_counts_against_retrieval():
    answers = np.array([[1.0, 0], [1, 0], [0, 1]])
    assert metrics.ranks(np.array([[1.0, 0], [0, 1], [0, 1]]), answers).tolist() == [1, 2, 0]


def test_bleu_is_sacrebleus_corpus_score():
    captions = [
        "a red chair with four thin legs",
        "a blue vase with a long neck",
        "a small green tree in a pot",
    ]
    references = [
        "a red chair with four legs",
        "a tall blue vase with a long thin neck",
        "a green tree in a pot",
    ]
    expected = sacrebleu.corpus_bleu(captions, [references]).score
    assert metrics.bleu4(captions, [[text] for text in references]).value == pytest.approx(expected)


def test_cider_is_ten_for_a_perfect_caption_and_ignores_words_that_all_share():
    references = [["a red wooden chair here"], ["a blue glass vase there"], ["a green leafy tree outside"]]
    scores = metrics.cider(["a red wooden chair here", "a dog", "a green leafy plant outside"], references)
    assert scores[:2] == pytest.approx([10, 0])
    # Of its weighted 1- to 4-grams, 3 of 4, 2 of 4, 1 of 3 and 0 of 2 match.
    assert scores[2] == pytest.approx(10 * (3 / 4 + 2 / 4 + 1 / 3) / 4)

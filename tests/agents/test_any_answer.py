"""Whatever a VLM says, an object gets a caption or a failure row, and never crashes its batch."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.agents.objects import run, settings_of, thing
from tests.fakes import FakeModels, FakeVlm
from trimarf_assets.agents.words import words

_WORDS = "A a the The barrel with has and of on that is red Gray light blue-green wooden glass lid two 3"
_ODDITIES = r"color image background details , . ; : ( \ * - 椅子"
PIECES = [
    *_WORDS.split(),
    *_ODDITIES.split(),
    "It is",
    "3D model",
    "pair of",
    "\n",
    '{"caption": "',
    '", "name": "',
    '"}',
]


@pytest.mark.parametrize("recipe", [["default"], ["scoreagg"], ["default", "vlm.model=strong"]])
@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=14).map(" ".join), min_size=1, max_size=3))
def test_any_answers(recipe, answers):
    models = FakeModels(FakeVlm(lambda _, sample: answers[sample % len(answers)]))
    things = [thing("red"), thing("gray", has_color=False)]
    tables = run(things, settings_of(*recipe, "naming.vocabulary=barrel\nstatue"), models)
    failed = {key for t in tables.values() if "error" in t for key in t.drop_nulls("error")["object_id"]}
    captions = dict(tables["gated_captions"].select("object_id", "caption").rows())
    assert failed | set(captions) == {"red", "gray"}
    assert all(
        set(words(caption)) <= {"and", *words(" ".join(answers))} and words(caption)
        for caption in captions.values()
    )

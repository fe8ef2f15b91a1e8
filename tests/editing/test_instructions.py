import pytest

from trimarf_assets.editing.finishes import finish_of
from trimarf_assets.editing.instructions import changes_in, wishes_in, without_color
from trimarf_assets.errors import TrimarfError


@pytest.mark.parametrize(
    ("instruction", "meant"),
    [
        ("Make the seat red.", [("seat", "red")]),
        ("please paint the chair's legs dark green", [("legs", "dark green")]),
        ("change the colour of the lid to #0a84ff", [("lid", "#0a84ff")]),
        ("change the seat from blue to light gray", [("seat", "light gray")]),
        ("make the top of the table out of marble", [("top", "marble")]),
        ("make it look like gold", [(None, "gold")]),
        ("make the whole thing a pale blue", [(None, "pale blue")]),
        ("give the lamp a yellow shade", [("shade", "yellow")]),
        ("give it black legs and a red seat", [("legs", "black"), ("seat", "red")]),
        ("make the seat and the back red leather", [("seat", "red leather"), ("back", "red leather")]),
        ("make the seat red, and make the legs wooden", [("seat", "red"), ("legs", "wooden")]),
        ("make the body red and shiny", [("body", "red shiny")]),
        ("the handle should be a bit darker", [("handle", "darker")]),
        ("make the leaf green", [("leaf", "green")]),
        ("make the blue parts orange", [("blue parts", "orange")]),
        ("make the whole seat red", [("seat", "red")]),
        ("make the entire chair red", [(None, "red")]),
        ("make the arm rest red and everything else white", [("arm rest", "red"), (None, "white")]),
        ("red wheels", [("wheels", "red")]),
    ],
)
def test_parts_and_finishes_are_read(instruction, meant):
    assert [(change.part, change.words) for change in changes_in(instruction)] == meant


@pytest.mark.parametrize(
    "instruction",
    [
        "make the legs longer",
        "make the red seat wider",
        "add a red hat",
        "add wings in gold",
        "turn it into an orange",
        "make it a red sports car",
        "remove the arms and make it red",
        "make the legs longer and the seat red",
        "make the seat red and the back taller",
        "make it red and blue",
        "make the legs longer and red",
        "don't make the seat red",
        "make it less shiny",
        "make the seat less red",
        "make it striped red",
        "make",
    ],
)
def test_anything_else_asks_for_an_editor(instruction):
    with pytest.raises(TrimarfError, match="needs an image editor"):
        changes_in(instruction)


def test_a_colour_outranks_its_materials_own():
    leather, red = finish_of(["leather"]), finish_of(["red", "leather"])
    assert (red.color, red.grain) == (finish_of(["red"]).color, leather.grain) and red.color != leather.color


@pytest.mark.parametrize(
    ("prompt", "wished"),
    [
        ("something red to sit on", [(None, "red")]),
        ("a dark blue sofa with gold legs", [(None, "dark blue"), ("legs", "gold")]),
        ("something to sit on made of wood", [(None, "wood")]),
        ("something to cut wood with", []),
        ("an orange", []),
        ("a coffee table", []),
        ("a wine glass", []),
    ],
)
def test_a_description_asks_only_for_what_the_thing_itself_is_like(prompt, wished):
    assert [(change.part, change.words) for change in wishes_in(prompt)] == wished


def test_a_colour_that_will_be_painted_on_does_not_choose_the_start():
    prompts = ["Something red to sit on", "a sofa in dark blue", "an orange", "a wooden chair"]
    assert [*map(without_color, prompts)] == ["something to sit on", "a sofa", "an orange", "a wooden chair"]

"""What is left of a VLM's descriptions once they have been checked and fused."""

import numpy as np
import pytest

from tests.agents.objects import run, settings_of, thing
from tests.fakes import FakeModels, FakeVlm
from trimarf_assets.agents.colors import color_shares, main_colors, outer_colors
from trimarf_assets.models.encoders import Points


def captioned(descriptions, profile="default", **facts):
    """The tables of a red barrel, of whose every view the VLM says the descriptions in turn."""

    def answer(chat, sample):
        return "It is a barrel." if chat.max_tokens <= 12 else descriptions[sample % len(descriptions)]

    return run([thing("red", **facts)], settings_of(profile), FakeModels(FakeVlm(answer)))


def caption_of(*arguments, **facts):
    return captioned(*arguments, **facts)["gated_captions"]["caption"].item()


def test_a_colour_that_the_cloud_lacks_is_dropped_and_its_main_colour_leads():
    tables = captioned(["A barrel with a blue lid and red hoops."])
    assert tables["gated_captions"]["caption"].item() == "A red barrel with a lid and red hoops."
    assert tables["caption_scores"]["dropped"][0].to_list() == ["blue"]


def test_parts_materials_and_counts_must_recur():
    usual = "A barrel with hoops and a lid."
    odd = "A barrel with 7 hoops, a wooden lid and a saddle. It is made of wool."
    tables = captioned([odd, usual, usual, usual, usual])
    assert set(tables["caption_scores"]["text"]) == {"A red barrel with hoops and a lid."}
    assert tables["caption_scores"]["dropped"][0].to_list() == ["7", "wooden", "saddle"]


def test_fusion_gathers_the_parts_of_several_descriptions():
    caption = caption_of(["A barrel with hoops and staves.", "A barrel with a lid and a tap."])
    assert all(caption.count(part) == 1 for part in ("barrel", "hoops", "staves", "a lid", "a tap"))
    assert ". It also has " in caption


@pytest.mark.parametrize(
    ("said", "caption"),
    [("A blue keg with hoops.", "A red barrel with hoops."), ("Lid. Hoops.", "A red barrel.")],
)
def test_the_settled_name_leads_whatever_the_answer_starts_with(said, caption):
    assert caption_of([said]) == caption


def test_a_colour_that_no_part_accounts_for_is_still_told():
    striped = thing("red")
    rgb = np.where(np.arange(600)[:, None] % 8, (200, 30, 30), (250, 250, 250)).astype(np.uint8)
    striped["point_clouds"][0]["rgb"] = rgb.tobytes()
    vlm = FakeVlm(lambda *_: "A barrel with a lid and white and green accents.")
    caption = run([striped], models=FakeModels(vlm))["gated_captions"]["caption"].item()
    assert caption == "A red barrel with a lid and white details."


@pytest.mark.parametrize("profile", ["default", "paper"])
@pytest.mark.parametrize("facts", [{"has_color": False}, {"missing_textures": ["wood.png"]}])
def test_an_object_without_its_own_colours_gets_no_colour_or_material(profile, facts):
    said = "A light gray plastic barrel with a reddish-brown lid. It is made of metal. It is gray in color."
    gated = captioned([said], profile, **facts)["gated_captions"].row(0, named=True)
    assert set(gated["caption"].replace(". ", ".|").split("|")) == {"A barrel with a lid."}
    assert gated["colors"] == gated["materials"] == []


@pytest.mark.parametrize(
    ("said", "left"),
    [
        ("The barrel is gray and has a lid.", "The barrel has a lid."),
        ("The barrel is gray.", "A barrel."),
        ("A barrel, gray in color, with a lid.", "A barrel, with a lid."),
    ],
)
def test_a_sentence_stays_whole_when_its_colour_goes(said, left):
    assert set(captioned([said], "paper", has_color=False)["caption_scores"]["text"]) == {left}


def test_colours_inside_an_object_do_not_count():
    shell = np.random.default_rng(0).normal(size=(10_000, 3))
    shell /= np.linalg.norm(shell, axis=1, keepdims=True)
    inner = np.arange(len(shell))[:, None] % 2 == 0
    rgb = np.where(inner, (255, 255, 255), (20, 40, 200)).astype(np.uint8)
    outer = outer_colors(Points(np.where(inner, 0.8 * shell, shell), rgb, True))
    assert color_shares(rgb)["white"] == 0.5
    assert main_colors(outer, {}) == ["blue"]


def test_main_colours_are_one_two_or_none():
    def of(*colors):
        return main_colors(np.array(colors, np.uint8), {})

    red, white, green, blue = (200, 0, 0), (255, 255, 255), (0, 200, 0), (0, 0, 200)
    assert of(red, red, white) == ["red", "white"]
    assert of(red, white, green, blue) == []

import io
from base64 import b64decode

import pytest
from PIL import Image

from tests.lakes import sql, work
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import open_lake

HELD = "SELECT kind, legs, is_scene FROM captions JOIN traits USING (object_id) WHERE source_id = 'can'"


@pytest.fixture
def can(page, doubtful):
    fields = ["fields.kind.values=[seat, vessel]", "fields.legs.question=How many legs has it?"]
    Change(open_lake(doubtful), pairs=fields).apply()
    work(doubtful)
    return page.identity(*page.rows(status="", text="vase"))


def correct(page, can, **values):
    """Each is given as what the reviewer saw, and what they put in its place."""
    corrections = [
        can | {"kind": "field" if name in ("kind", "legs") else "trait", "name": name}
        | {"replaces": seen, "value": value}
        for name, (seen, value) in values.items()
    ]  # fmt: skip
    return page.post("/api/save", json={"corrections": corrections}).json()


def test_corrections_reach_the_views_and_can_be_taken_back(page, doubtful, can, open_page):
    before = sql(doubtful, HELD)
    assert correct(page, can, kind=(None, "Seat"), legs=(None, "4.0"), is_scene=(None, "true"))["stored"] == 3
    assert sql(doubtful, HELD) == [("seat", 4, True)]
    shown = {detail["name"]: detail for detail in page.ask("details", **can)}
    assert (shown["legs"]["value"], shown["legs"]["reviewer"]) == ("4", "reviewer 1")
    assert shown["kind"]["choices"] == ["seat", "vessel", "other"] and not shown["faces"]["meaning"]

    late = correct(open_page(doubtful), can, quality=(None, "0.5"), legs=(None, "3"))
    assert (
        late["stored"] == 0 and "reviewer 1 has since corrected legs" in late["conflicts"][can["object_id"]]
    )
    correct(page, can, kind=("Seat", None), legs=("4.0", None), is_scene=("true", None))
    assert sql(doubtful, HELD) == before

    for name, value in (("kind", "lamp"), ("legs", "some"), ("quality", "7"), ("faces", "1")):
        assert name in correct(page, can, **{name: (None, value)})["error"]


def test_a_card_has_the_fields_as_they_are_after_a_correction(page, can):
    [saved] = correct(page, can, kind=(None, "seat"), legs=(None, "4"))["rows"]
    [listed] = page.rows(status="", text="vase")
    for row in (saved, listed):
        assert {field["name"]: field["value"] for field in row["fields"]} == {"kind": "seat", "legs": "4"}


def test_all_six_sides_are_drawn_from_the_file(page):
    views = page.ask("sides", **page.identity(*page.rows(text="vase")))["views"]
    assert [view["view"] for view in views] == ["front", "back", "left", "right", "top", "bottom"]
    picture = Image.open(io.BytesIO(b64decode(views[-1]["image"].split(",")[1])))
    red, _, blue = picture.getpixel((picture.width // 2, picture.height // 2))
    assert blue > 2 * red

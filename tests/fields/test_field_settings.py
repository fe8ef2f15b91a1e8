"""Fields as users type them, and answers as models give them."""

import pytest

from trimarf_assets.api import as_options
from trimarf_assets.errors import TrimarfError
from trimarf_assets.settings.changes import change, meaning
from trimarf_assets.settings.fields import UserField

TYPED = """
fields:
  kind:
    values:
      - seat: chairs, sofas
      - Other
  on: {values: [yes, no]}
  power: {values: [on, off, no, 010, 1.10, 16:9], other: no}
  room: [kitchen, garden]
  legs: How many legs does it have?
  use: {values: {work: desks, play: }}
  note: {question: "Is there lettering? Quote it.", type: text}
"""


def test_yaml_means_what_was_typed(tmp_path):
    (path := tmp_path / "mine.yaml").write_text(TYPED)
    settings = change(None, [str(path)])
    assert [(name, field.kind, field.choices) for name, field in settings.fields.items()] == [
        ("kind", "list", ["seat", "Other"]),
        ("on", "boolean", []),
        ("power", "list", ["on", "off", "no", "010", "1.10", "16:9"]),
        ("room", "list", ["kitchen", "garden", "other"]),
        ("legs", "number", []),
        ("use", "list", ["work", "play", "other"]),
        ("note", "text", []),
    ]
    assert settings.fields["kind"].meanings["seat"] == "chairs, sofas"
    assert change(settings, ["paper"]).fields == change(settings, [str(path)]).fields == settings.fields
    assert "room" not in change(settings, pairs=["fields.room=null"]).fields
    assert not change(settings, pairs=["fields=null"]).fields
    assert "closed list" in meaning("fields.room.values")


def test_a_list_may_be_given_in_any_way(tmp_path):
    (path := tmp_path / "sizes.txt").write_text("1\r\n\r\n2.5\r\n")
    texts = ("[1, 2.5]", "1,2.5", f"@{path}")
    pairs = [f"fields.size.values={text}" for text in texts]
    pairs += as_options((), {"fields": {"size": {"values": [1, 2.5]}}})[1]
    for pair in pairs:
        assert change(None, pairs=[pair]).fields["size"].choices == ["1", "2.5", "other"]


@pytest.mark.parametrize(
    ("pairs", "saying"),
    [
        (["fields.Caption.values=a,b"], "such as my_Caption"),
        (["fields.room type.values=a,b"], "can't name a column"),
        (["fields.a.values=x,y", "fields.A.values=x,y"], "only in its capitals"),
        (["fields.a.value=x,y"], "Did you mean fields.a.values"),
        (["fields.a.values=[]"], "needs `values`, a `question`"),
        (["fields.a.values=[seat, Seat]"], "listed twice"),
        (["fields.a.values=[seat, null]"], "not empty, null"),
        (["fields.a.values=x", "fields.a.other=no"], "two values"),
        (["fields.a.values=x,y", "fields.a.type=number"], "can't have the type"),
    ],
)
def test_a_mistake_is_named(pairs, saying):
    with pytest.raises(TrimarfError, match=saying):
        change(None, pairs=pairs)


@pytest.mark.parametrize(
    ("field", "answers"),
    [
        (
            {"values": ["Floor lamp", "4"]},
            [("floor_lamp.", "Floor lamp"), (4, "4"), ("OTHER", "other"), ("lamp", None), (["4"], None)],
        ),
        ("Is it red?", [(True, "true"), ("No, it is blue.", "false"), ("no idea", None), (None, None)]),
        (
            "How many?",
            [(0, "0"), (4.0, "4"), ("1,200", "1200"), ("about 0.5 m", "0.5"), ("3-4", None), ("1,5", None)],
        ),
        ("How many?", [(float("nan"), None), ("1e999", None), (True, None), ("9" * 5000, None)]),
        ("What for?", [(" a\n\0b\ud83d", "a b?"), ("", None)]),
    ],
)
def test_an_answer_is_stored_only_if_it_fits(field, answers):
    read = UserField.model_validate(field).read
    assert [read(given) for given, _ in answers] == [stored for _, stored in answers]

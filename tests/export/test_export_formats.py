"""Each format, read back with the library that its users would use."""

import base64
import io
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pyarrow import parquet

from tests.lakes import files_of, sql, trimarf
from trimarf_assets.engine.lakes import STAGES, open_lake
from trimarf_assets.export import formats, run
from trimarf_assets.geometry.cameras import VIEW_SETS

EVERYTHING = ("--views", "--cameras", "--clouds")
AWKWARD = 'A "tin", 5″ tall;\r\nits lid says \\N 缶.'
STRONGEST = {"barrel": 0, "tree": 1, "vase": 2}
"""The colour channel of each object."""


@pytest.fixture
def one_at_a_time(monkeypatch):
    monkeypatch.setattr(run, "_CHUNK_BYTES", 1)
    monkeypatch.setattr(formats, "SHARD_BYTES", 1)


def assert_belongs_together(name, picture, cloud, camera):
    """The picture and the cloud are this object's, and the camera maps the cloud onto the picture."""
    pixels, cloud = np.asarray(picture), np.array(list(cloud))
    assert cloud.shape == (512, 6) and 0.7 < cloud[:, 3:].max() <= 1
    assert pixels[48, 48].argmax() == cloud[:, 3:].mean(axis=0).argmax() == STRONGEST[name]
    seen = np.linalg.inv(np.array(list(camera["pose"]))) @ np.column_stack([cloud[:, :3], np.ones(512)]).T
    x, y = 48 * seen[:2] / -seen[2] / np.tan(camera["yfov"] / 2)
    rows, columns = np.nonzero(pixels.min(axis=2) < 200)
    outline = (columns.min(), columns.max() + 1, rows.min(), rows.max() + 1)
    assert (48 + x.min(), 48 + x.max(), 48 - y.max(), 48 - y.min()) == pytest.approx(outline, abs=8)


def test_cap3d_has_no_header_one_line_an_object_and_no_formula(shelf, tmp_path):
    shelf.decide("can", "edit", AWKWARD)
    shelf.decide("ball", "edit", '=HYPERLINK("x")')
    shelf.describe("ball", license="CC BY 4.0", hint="@ball")
    shelf.export(tmp_path / "captions.csv").succeeds()
    read = pd.read_csv(tmp_path / "captions.csv", header=None, index_col=0)[1].to_dict()
    [(ours,)] = sql(shelf.path, "SELECT caption FROM captions WHERE name = 'barrel'")
    assert read == {"ball": '\'=HYPERLINK("x")', "boîte rouge": ours, "can": AWKWARD.replace("\r\n", " ")}
    credits = pd.read_csv(tmp_path / "captions.attribution.csv", index_col="id")
    assert list(credits.index) == list(read) and credits.uri["can"].endswith("can.glb")
    assert (credits.license["ball"], credits.title["ball"]) == ("CC BY 4.0", "'@ball")


def test_parquet(shelf, tmp_path):
    shelf.decide("can", "edit", AWKWARD)
    shelf.export(tmp_path / "all.parquet", *EVERYTHING).succeeds()
    frame = pd.read_parquet(tmp_path / "all.parquet")
    stored = sql(shelf.path, "SELECT object_id, caption FROM captions")
    assert dict(zip(frame.object_id, frame.caption, strict=True)) == dict(stored) and len(frame) == 3
    for row in frame.itertuples():
        assert list(row.views) in (VIEW_SETS["axis4"], VIEW_SETS["oblique4"]) and "front" in row.views[0]
        assert [camera["view"] for camera in row.cameras] == list(row.views) and len(row.images) == 4
        assert_belongs_together(row.name, Image.open(io.BytesIO(row.images[1])), row.cloud, row.cameras[1])


def test_jsonl_is_exact(shelf, tmp_path):
    shelf.decide("can", "edit", f"={AWKWARD}")
    shelf.export(tmp_path / "text", "--format", "jsonl").succeeds()
    frame = pd.read_json(tmp_path / "text", lines=True).set_index("id")
    assert frame.caption["can"] == f"={AWKWARD}" and str(frame.updated_at.dt.tz) == "UTC"
    assert not {"images", "cameras", "cloud"} & set(frame.columns)
    shelf.export(tmp_path / "all.jsonl", *EVERYTHING).succeeds()
    row = json.loads((tmp_path / "all.jsonl").read_bytes().splitlines()[0])
    picture = Image.open(io.BytesIO(base64.b64decode(row["images"][0])))
    assert_belongs_together(row["name"], picture, row["cloud"], row["cameras"][0])


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_webdataset_keeps_samples_whole_whatever_their_ids(shelf, tmp_path, one_at_a_time):
    import webdataset

    shelf.describe("ball", source_id="../v1.2/ball.glb")
    shelf.export(tmp_path / "wds", "--format", "webdataset", *EVERYTHING).succeeds()
    shelf.export(tmp_path / "one.tar").succeeds()
    shards = str(tmp_path / "wds" / "shard-{000000..000002}.tar")
    samples = list(webdataset.WebDataset(shards, shardshuffle=False).decode("pil"))
    assert sorted(sample["json"]["id"] for sample in samples) == ["../v1.2/ball.glb", "boîte rouge", "can"]
    for sample in samples:
        about, camera = sample["json"], sample["json"]["cameras"][2]
        assert sample["txt"] == about["caption"]
        assert_belongs_together(about["name"], sample[f"{camera['view']}.jpg"], sample["cloud.npy"], camera)
    plain = webdataset.WebDataset(str(tmp_path / "one.tar"), shardshuffle=False).decode()
    assert {sample["__key__"]: sample["txt"] for sample in plain} == {s["__key__"]: s["txt"] for s in samples}


def test_huggingface_loads_offline_with_its_pictures_decoded(shelf, tmp_path, one_at_a_time):
    import datasets

    shelf.group(**{name: (name, "train") for name in shelf.ids if name != "broken"})
    shelf.describe("ball", license="[CC](http://x) | <b>")
    shelf.export(tmp_path / "hf", "--format", "huggingface", *EVERYTHING).succeeds()
    assert len(list((tmp_path / "hf" / "data").iterdir())) == 3
    rows = datasets.load_dataset(str(tmp_path / "hf"), split="train", cache_dir=str(tmp_path / "cache"))
    assert (
        sorted(rows["id"]) == sorted(pd.read_csv(tmp_path / "hf" / "attribution.csv").id) and len(rows) == 3
    )
    for row in rows:
        assert_belongs_together(row["name"], row["images"][3], row["cloud"], row["cameras"][3])
    card = (tmp_path / "hf" / "README.md").read_text(encoding="utf-8")
    assert r"| \[CC\]\(http\:\/\/x\) \| \<b\> | 1 |" in card and "| Not stated | 2 |" in card


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize(
    ("form", "column"), [("huggingface", "caption"), ("webdataset", "txt"), ("trellis", "caption")]
)
def test_datasets_never_serves_another_export_of_that_name_from_its_cache(shelf, tmp_path, form, column):
    import datasets

    shelf.group(ball=("a", "train"))
    for project, caption in [("one", "A red ball."), ("one", "A tan ball."), ("two", "A big ball.")]:
        shelf.decide("ball", "edit", caption)
        out = tmp_path / project / "dataset"
        shelf.export(out, "--format", form, "--where", "source_id = 'ball'").succeeds()
        rows = datasets.load_dataset(str(out), split="train", cache_dir=str(tmp_path / "cache"))
        assert list(rows[column]) == [caption]


def test_huggingface_has_the_splits_with_typed_traits_and_fields(shelf, tmp_path):
    import datasets

    field = ("--set", "fields.is_round.type=boolean", "--set", "fields.is_round.question=Is it round?")
    trimarf("run", "--lake", shelf.path, *field).succeeds()
    shelf.group(ball=("a", "test"), can=("a", "test"))
    shelf.describe("can", metadata='{"split": "Held out/1"}')
    done = shelf.export(tmp_path / "hf", "--format", "huggingface").succeeds()
    assert "different splits, in 1 of the groups" in done.err and "1 of the objects have no group" in done.err
    splits = datasets.load_dataset(str(tmp_path / "hf"), cache_dir=str(tmp_path / "cache"))
    ids = {name: list(rows["id"]) for name, rows in splits.items()}
    assert ids == {"train": ["boîte rouge"], "test": ["ball"], "held_out_1": ["can"]}
    types = {name: splits["test"].features[name].dtype for name in ("is_round", "faces", "quality")}
    assert types == {"is_round": "bool", "faces": "int64", "quality": "float64"}


@pytest.mark.parametrize("form", ["webdataset", "huggingface"])
def test_what_is_made_to_be_handed_on_names_no_folder_of_this_machine(shelf, source, tmp_path, form):
    shelf.describe("can", source_id=str(source / "more" / "can.glb"))
    shelf.describe("ball", uri="https://example.org/ball.glb")
    shelf.export(tmp_path / "out", "--format", form).succeeds()
    credits = pd.read_csv(tmp_path / "out" / "attribution.csv", index_col="id").uri
    assert (credits["ball"], credits["more/can.glb"]) == ("https://example.org/ball.glb", "more/can.glb")
    for path in files_of(tmp_path / "out"):
        text = pd.read_parquet(path).to_csv().encode() if path.suffix == ".parquet" else path.read_bytes()
        assert source.parent.as_posix().encode() not in text


def test_an_object_whose_views_are_being_redone_goes_out_without_them(shelf, tmp_path, one_at_a_time):
    for table in (STAGES["renders"].table, STAGES["point_clouds"].table):
        open_lake(shelf.path).delete(table, f"object_id = '{shelf.ids['can']}'")
    for out in ("a.parquet", "a.jsonl", "a.tar"):
        shelf.export(tmp_path / out, *EVERYTHING).succeeds()
    rows = {row["id"]: row for row in parquet.read_table(tmp_path / "a.parquet").to_pylist()}
    assert [rows["can"][name] for name in ("images", "cameras", "cloud")] == [None] * 3
    assert len(rows["ball"]["cloud"]) == 512

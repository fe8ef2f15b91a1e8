"""Which files are objects, in a folder, in a ZIP archive and among a bucket's keys alike."""

import shutil

import pytest
from pxr import Sdf

from tests.geometry.builders import load, refused, write
from tests.geometry.test_urdf import link
from tests.lakes import catalog, sql
from trimarf_assets.geometry.files import list_models, objects_among

MOVED = 'double3 xformOp:translate = (1, 0, 0)\nuniform token[] xformOpOrder = ["xformOp:translate"]\n'


def layer(own="", inside="", header=""):
    return f'#usda 1.0\n(\ndefaultPrim = "A"\n{header}\n)\ndef Xform "A" (\n{own}\n) {{\n{inside}\n}}\n'


def child(name, inside=""):
    return f'def "{name}" (references = @{name}.usda@) {{\n{inside}}}\n'


CUBE = layer(inside='def Cube "C" {}')
COMPONENT = 'kind = "component"'
VARIANTS = 'variantSet "v" = {\n"a" (references = @a.usda@) {}\n"b" (payload = @b.usda@) {}\n}'
HULL = link("b", '<mesh filename="../parts/hull.stl"/>', role="collision")
ROBOT = f"""<robot>{link("a", '<mesh filename="package://bot/parts/arm.dae"/>')}{HULL}</robot>"""

CASES = {
    "layers": (
        {
            "chair.usda": layer("payload = @./payload.usdc@"),
            "payload.usdc": layer(header="subLayers = [@look.usda@, @geo/geo.usdc@]"),
            "look.usda": layer(),
            "geo/geo.usdc": CUBE,
            "table.usda": CUBE,
        },
        ["chair.usda", "table.usda"],
    ),
    "variants": ({"top.usda": layer(inside=VARIANTS), "a.usda": CUBE, "b.usda": CUBE}, ["top.usda"]),
    "a choice of assets": (
        {
            "top.usda": layer(
                inside=f'variantSet "v" = {{\n"a" {{\n{child("a")}}}\n"b" {{\n{child("b")}}}\n}}'
            ),
            "a.usda": CUBE,
            "b.usda": CUBE,
        },
        ["a.usda", "b.usda", "top.usda"],
    ),
    "one shape twice": (
        {
            "row.usda": layer(inside=child("a", MOVED) + child("a", MOVED).replace('"a"', '"b"')),
            "a.usda": CUBE,
        },
        ["row.usda"],
    ),
    "a scene of assets": (
        {
            "room.usda": layer(inside=child("a", MOVED) + child("b", MOVED)),
            "a.usda": layer("payload = @c.usda@"),
            "b.usda": CUBE,
            "c.usda": CUBE,
        },
        ["a.usda", "b.usda", "room.usda"],
    ),
    "a scene of one declared asset": (
        {"room.usda": layer(inside=child("a").replace("usda", "usdc")), "a.usdc": layer(COMPONENT)},
        ["a.usdc", "room.usda"],
    ),
    "a component of pieces": (
        {
            "chair.usda": layer(COMPONENT, child("a", MOVED) + child("b", MOVED)),
            "a.usda": CUBE,
            "b.usda": CUBE,
        },
        ["chair.usda"],
    ),
    "a ring": (
        {"a.usda": layer("references = @b.usda@"), "b.usda": layer("references = @a.usda@")},
        ["a.usda", "b.usda"],
    ),
    "damaged owners": (
        {"a.usda": "#usda 1.0\n( @b.usda@", "b.usda": CUBE, "c.usd": "PXR-USDC" + "x" * 99, "d.urdf": "<"},
        ["a.usda", "b.usda", "c.usd", "d.urdf"],
    ),
    "a robot": (
        {
            "bot/urdf/bot.urdf": ROBOT,
            "bot/parts/arm.dae": "",
            "bot/parts/hull.stl": "",
            "bot/parts/cup.stl": "",
        },
        ["bot/parts/cup.stl", "bot/urdf/bot.urdf"],
    ),
    "hulls without a robot": (
        dict.fromkeys(["a/visual/x.dae", "a/collision/x.stl", "b/collision/crash.stl"], ""),
        ["a/visual/x.dae", "b/collision/crash.stl"],
    ),
    "what we can't read": (
        dict.fromkeys(["a.dxf", "b.stl.gz", "c.rar", "d.urdf.xacro", "log.gz", "notes.txt"], ""),
        ["a.dxf", "b.stl.gz", "c.rar", "d.urdf.xacro"],
    ),
}


def laid_out(folder, files):
    for name, content in files.items():
        path = write(folder / name, content)
        if name.endswith(".usdc"):
            binary = Sdf.Layer.CreateAnonymous()
            binary.ImportFromString(content)
            binary.Export(str(path))
    return folder


@pytest.mark.parametrize("case", CASES)
def test_objects_in_a_folder(tmp_path, case):
    files, objects = CASES[case]
    assert list(list_models(laid_out(tmp_path, files))) == objects


def test_objects_in_an_archive_and_among_keys(tmp_path):
    files = {f"{case}/{name}": text for case, (files, _) in CASES.items() for name, text in files.items()}
    objects = sorted(f"{case}/{name}" for case, (_, names) in CASES.items() for name in names)
    folder = laid_out(tmp_path / "loose", files)
    shutil.make_archive(tmp_path / "root/pack", "zip", folder)
    assert sorted(list_models(tmp_path / "root")) == [f"pack.zip/{path}" for path in objects]
    listed = objects_among(
        files, lambda key, start, count: (folder / key).read_bytes()[start : start + count]
    )
    assert sorted(listed) == objects


def test_a_large_binary_layer_is_read_in_pieces(tmp_path):
    heavy = Sdf.Layer.CreateAnonymous()
    heavy.ImportFromString(layer("references = @a.usda@", "float[] weights"))
    heavy.GetAttributeAtPath("/A.weights").default = [n**0.5 for n in range(400_000)]
    heavy.Export(str(laid_out(tmp_path, {"a.usda": CUBE}) / "top.usdc"))
    assert (tmp_path / "top.usdc").stat().st_size > 2**20
    assert list(list_models(tmp_path)) == ["top.usdc"]


def test_a_part_that_is_in_the_catalog_stays_an_object(tmp_path):
    files = CASES["a robot"][0]
    folder = laid_out(tmp_path / "models", {name: "x" for name in files if not name.endswith(".urdf")})
    catalog(tmp_path / "lake", folder)
    catalog(tmp_path / "lake", laid_out(folder, {"bot/urdf/bot.urdf": ROBOT}))
    assert sql(tmp_path / "lake", "SELECT count(*) FROM objects WHERE NOT missing") == [(4,)]


@pytest.mark.parametrize(("name", "words"), [("a.dxf", "CAD"), ("b.stl.gz", "Unpack"), ("d.xacro", "xacro")])
def test_what_is_not_read_says_why(tmp_path, name, words):
    with refused("unsupported", words):
        load(write(tmp_path / name, "x"))

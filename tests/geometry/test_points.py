import io
import struct

import lzf
import numpy as np
import pytest

from tests.geometry.builders import load, refused, surface_colors, write

POINTS = np.array([[0, 0, 0], [1.5, 0, 0], [0, 2.5, 0], [0, 0, -3.5], [1, 1, -1]] * 8)
ORANGE = (255, 102, 0)


def check(path, colored=True):
    scene = load(path, up="y")
    assert scene.extents.tolist() == [1.5, 2.5, 3.5] and len(scene.parts[0].indices) == len(POINTS)
    assert scene.has_color == colored and (not colored or surface_colors(scene) == {ORANGE})


def lines(form):
    return "".join(form.format(*point) + "\n" for point in POINTS)


def saved(path, array):
    np.save(path, array)
    return path


@pytest.mark.parametrize(
    ("name", "content", "colored"),
    [
        ("a.xyz", lines("{} {} {}"), False),
        ("a.xyz", lines("{} {} {} 0.3"), False),
        ("a.xyz", lines("{} {} {} 0.6 -0.8 0"), False),
        ("a.xyzn", lines("{} {} {} 0 0 1"), False),
        ("a.xyz", "# scan\n" + lines("{}\t{}\t{}\t255\t102\t0\r"), True),
        ("a.xyzrgb", lines("{} {} {} 1 0.4 0"), True),
        ("a.xyz", lines("{},{},{},255,102,0,255"), True),
        ("a.xyz", lines("{}, {}, {}, 0.6, -0.8, 0, 255, 102, 0"), True),
        ("a.xyz", lines("{};{};{};65535;26214;0").replace(".", ","), True),
        ("a.xyz", lines("{} {} {} 255 102 0").replace(".", ",").encode("utf-16"), True),
        ("a.xyz", "//Id,X,Y,Z,B,G,R\n" + lines("7,{},{},{},0,102,255"), True),
        ("a.pts", "40\n" + lines("{} {} {} 12 255 102 0"), True),
        ("a.pts", "1\n" + lines("{} {} {} -900 255 102 0").replace("\n", "\n39\n", 1), True),
    ],
    ids=range(13),
)
def test_tables_of_text(tmp_path, name, content, colored):
    check(write(tmp_path / name, content), colored)


def test_text_that_is_no_whole_cloud(tmp_path):
    with refused("unsupported", "Molecules"):
        load(write(tmp_path / "water.xyz", "3\nwater\nO 0 0 0\nH 0.7 0.6 0\nH -0.7 0.6 0\n"))
    with refused("truncated", "40 of 90"):
        load(write(tmp_path / "a.pts", "90\n" + lines("{} {} {}")))
    with refused("truncated"):
        load(write(tmp_path / "a.xyz", lines("{} {} {}") + "1 2"))
    with refused("limit", "triangles"):
        load(write(tmp_path / "a.xyz", lines("{} {} {}")), triangles=10)


def test_arrays(tmp_path):
    path, colors = tmp_path / "a.npy", np.tile(ORANGE, (len(POINTS), 1))
    check(saved(path, POINTS.astype(">f2")), colored=False)
    check(saved(path, np.c_[POINTS, colors / 255].T[None]))
    check(saved(path, np.c_[POINTS, colors, np.arange(len(POINTS)) % 13]))
    check(saved(path, np.rec.fromarrays([*colors.T, *POINTS.T], names="red,green,blue,x,y,z")))
    for other in (np.eye(4), np.zeros(512), np.zeros((9, 512)), np.zeros((8, 8, 3), np.uint8)):
        with refused("unsupported", "no point cloud"):
            load(saved(path, other))


def test_an_array_is_never_unpickled_nor_believed_about_its_size(tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "unpickled"), "w")

    with refused("unsupported", "pickled"):
        load(saved(tmp_path / "a.npy", np.array([Marker()])))
    assert not (tmp_path / "unpickled").exists()
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (10**12, 3)}
    )
    with refused("truncated"):
        load(write(tmp_path / "b.npy", header.getvalue()))


def pcd(form, color_type="F"):
    """With a point that the camera did not see, and padding, as the Point Cloud Library writes them."""
    rows = np.zeros(len(POINTS) + 1, [*((axis, "<f4") for axis in "xyz"), ("_", "u1", 4), ("rgb", "<u4")])
    rows["x"], rows["y"], rows["z"] = np.vstack([POINTS, [np.nan] * 3]).T
    rows["rgb"] = 0x4BFF6600  # As a float, this is a whole number too.
    header = (
        f"# .PCD v0.7\nVERSION 0.7\nFIELDS x y z _ rgb\nSIZE 4 4 4 1 4\nTYPE F F F U {color_type}\n"
        f"COUNT 1 1 1 4 1\nWIDTH {len(rows)}\nHEIGHT 1\nPOINTS {len(rows)}\nDATA {form}\n"
    ).encode()
    if form == "ascii":
        color = rows["rgb"].view("<f4" if color_type == "F" else "<u4")[0].item()
        return header + "".join(f"{x} {y} {z} 0 0 0 0 {color}\n" for x, y, z, *_ in rows).encode()
    if form == "binary":
        return header + rows.tobytes()
    packed = lzf.compress(b"".join(rows[name].tobytes() for name in rows.dtype.names))
    return header + struct.pack("<II", len(packed), rows.nbytes) + packed


@pytest.mark.parametrize("color_type", "FU")
@pytest.mark.parametrize("form", ["ascii", "binary", "binary_compressed"])
def test_pcd(tmp_path, form, color_type):
    data = pcd(form, color_type)
    check(write(tmp_path / "a.pcd", data))
    with refused("truncated"):
        load(write(tmp_path / "a.pcd", data[:-60]))
    with refused("limit"):
        load(write(tmp_path / "a.pcd", data.replace(b"POINTS 41", b"POINTS 4100000000")))

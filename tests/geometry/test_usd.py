import zipfile

import pytest
from pxr import Sdf

from tests.geometry.builders import (
    BLUE,
    QUARTERS,
    RED,
    faces,
    load,
    model_file,
    picture,
    plain_colors,
    quarters,
    refused,
    swatch,
    write,
)
from trimarf_assets.geometry.files import inspect

SQUARE = """#usda 1.0
(defaultPrim = "Square")
def Mesh "Square" (prepend apiSchemas = ["MaterialBindingAPI"]) {
    point3f[] points = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
    int[] faceVertexCounts = [4]
    int[] faceVertexIndices = [0, 1, 2, 3]
    texCoord2f[] primvars:st = [(0, 0), (1, 0), (1, 1), (0, 1)] (interpolation = "faceVarying")
    rel material:binding = </Square/Look>
    def Material "Look" {
        token outputs:surface.connect = </Square/Look/Surface.outputs:surface>
        def Shader "Surface" {
            uniform token info:id = "UsdPreviewSurface"
            color3f inputs:diffuseColor.connect = </Square/Look/Skin.outputs:rgb>
            token outputs:surface
        }
        def Shader "Skin" {
            uniform token info:id = "UsdUVTexture"
            asset inputs:file = @./skin.png@
            float3 outputs:rgb
        }
    }
}
"""


def referring_to(path):
    return f'#usda 1.0\ndef "Copy" (references = @{path}@) {{}}\n'


def test_references_through_a_binary_layer(tmp_path):
    write(tmp_path / "parts/skin.png", picture())
    layer = Sdf.Layer.CreateAnonymous()
    layer.ImportFromString(SQUARE)
    layer.Export(str(tmp_path / "parts/square.usdc"))
    path = write(tmp_path / "a.usda", referring_to("parts/square.usdc"))
    assert quarters(load(path)) == QUARTERS
    assert inspect(model_file(path)).files == ("a.usda", "parts/square.usdc", "parts/skin.png")


def test_usdz(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.usdz", "w") as package:
        package.writestr("square.usda", SQUARE)
        package.writestr("skin.png", picture())
    assert quarters(load(tmp_path / "a.usdz")) == QUARTERS


@pytest.mark.parametrize("absolute", [False, True])
def test_layers_outside_the_source_are_not_read(tmp_path, absolute):
    outside = write(tmp_path / "square.usda", SQUARE)
    with refused("missing_file", "square.usda"):
        load(write(tmp_path / "root/a.usda", referring_to(outside if absolute else "../square.usda")))


def test_instancers_solids_and_hidden_prims(tmp_path):
    source = """#usda 1.0
    (upAxis = "Z")
    def PointInstancer "Row" {
        rel prototypes = [</Row/Kinds/Box>]
        int[] protoIndices = [0, 0, 0]
        point3f[] positions = [(0, 0, 0), (0, 0, 3), (0, 0, 6)]
        over "Kinds" {
            def Cube "Box" {
                double size = 1
                float3 xformOp:scale = (2, 1, 1)
                uniform token[] xformOpOrder = ["xformOp:scale"]
                color3f[] primvars:displayColor = [(1, 0, 0)]
            }
        }
    }
    def Sphere "Hidden" { token visibility = "invisible"
    }
    def Cone "Proxy" { uniform token purpose = "proxy"
    }
    """
    scene = load(write(tmp_path / "a.usda", source))
    assert (faces(scene), scene.extents.tolist()) == (36, [2, 7, 1])
    assert (scene.parts[0].colors == (1, 0, 0, 1)).all()


@pytest.mark.parametrize("solid", ["Cylinder", "Cone"])
def test_solids_lie_along_their_axis(tmp_path, solid):
    source = f'#usda 1.0\ndef {solid} "A" {{\n uniform token axis = "X"\n double height = 5\n}}\n'
    assert load(write(tmp_path / "a.usda", source)).extents == pytest.approx([5, 2, 2])


@pytest.mark.parametrize("wrap", ["repeat", "clamp"])
def test_udim_tiles(tmp_path, wrap):
    write(tmp_path / "skin.1001.png", swatch(RED))
    write(tmp_path / "skin.1012.png", picture())
    source = SQUARE.replace("(0, 0), (1, 0), (1, 1), (0, 1)", "(1, 1), (2, 1), (2, 2), (1, 2)").replace(
        "skin.png@", f'skin.<UDIM>.png@\ntoken inputs:wrapS = "{wrap}"\ntoken inputs:wrapT = "{wrap}"'
    )
    path = write(tmp_path / "a.usda", source)
    assert quarters(load(path)) == QUARTERS
    assert inspect(model_file(path)).files == ("a.usda", "skin.1001.png", "skin.1012.png")


def test_a_texture_reads_the_primvar_that_it_names(tmp_path):
    write(tmp_path / "skin.png", picture())
    source = SQUARE.replace(
        "    rel material",
        'texCoord2f[] primvars:paint = [(0, 0), (0.4, 0), (0.4, 0.4), (0, 0.4)] (interpolation = "vertex")\n'
        "rel material",
    ).replace(
        "            float3 outputs:rgb",
        "float2 inputs:st.connect = </Square/Look/Reader.outputs:result>\nfloat3 outputs:rgb\n}\n"
        'def Shader "Reader" {\nstring inputs:varname = "paint"\nfloat2 outputs:result',
    )
    assert quarters(load(write(tmp_path / "a.usda", source))) == [BLUE] * 4


def test_a_plain_colour(tmp_path):
    source = SQUARE.replace(".connect = </Square/Look/Skin.outputs:rgb>", " = (1, 0, 0)")
    assert plain_colors(load(write(tmp_path / "a.usda", source))) == {RED}

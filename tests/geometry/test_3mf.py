import zipfile

import pytest
import trimesh

from tests.geometry.builders import (
    BLUE,
    GREEN,
    QUARTERS,
    RED,
    faces,
    file_positions,
    load,
    picture,
    quarters,
    refused,
    surface_colors,
    swatch,
    write,
)

BASES = '<basematerials id="5"><base displaycolor="#FF0000"/><base displaycolor="#0000FFFF"/></basematerials>'
COLORS = '<m:colorgroup id="6"><m:color color="#00FF00"/><m:color color="#000000"/></m:colorgroup>'
TEXTURE = (
    '<m:texture2d id="7" path="/3D/Textures/my%20Skin.png"/><m:texture2dgroup id="8" texid="7">'
    + "".join(f'<m:tex2coord u="{u}" v="{v}"/>' for u, v in ((0, 0), (1, 0), (1, 1), (0, 1)))
    + "</m:texture2dgroup>"
)


def square(first="", second="", own="", number=1):
    vertices = "".join(f'<vertex x="{x}" y="0" z="{z}"/>' for x, z in ((0, 0), (1, 0), (1, 1), (0, 1)))
    triangles = f'<triangle v1="0" v2="1" v3="2" {first}/><triangle v1="0" v2="2" v3="3" {second}/>'
    mesh = f"<mesh><vertices>{vertices}</vertices><triangles>{triangles}</triangles></mesh>"
    return f'<object id="{number}" {own}>{mesh}</object>'


def group(number, *components):
    listed = "".join(f"<component {component}/>" for component in components)
    return f'<object id="{number}"><components>{listed}</components></object>'


def model(resources, item=1, unit=""):
    spaces = 'xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02" xmlns:m="m" xmlns:p="p"'
    build = f'<build><item objectid="{item}"/></build>'
    return f"<model {spaces} {unit}><resources>{resources}</resources>{build}</model>"


@pytest.fixture
def packed(tmp_path):
    def packed(main, others=None, **limits):
        with zipfile.ZipFile(tmp_path / "a.3mf", "w") as package:
            for name, content in ({"3D/3dmodel.model": main} | (others or {})).items():
                package.writestr(name, content)
        return load(tmp_path / "a.3mf", **limits)

    return packed


@pytest.mark.parametrize(
    ("resources", "colors"),
    [
        (square(own='pid="5" pindex="1"'), {BLUE}),
        (square('p1="1"', own='pid="5" pindex="0"'), {RED, BLUE}),
        (square('pid="6" p1="0"', 'pid="5" p1="0"'), {GREEN, RED}),
        (square('pid="6" p1="1" p2="1" p3="1"', own='pid="5" pindex="1"'), {(0, 0, 0), BLUE}),
        (
            '<m:compositematerials id="9" matid="5" matindices="0 1"><m:composite values="0.4 0.1"/>'
            "</m:compositematerials>" + square(own='pid="9" pindex="0"'),
            {(204, 0, 51)},
        ),
        (
            '<m:multiproperties id="9" pids="5 6"><m:multi pindices="1"/></m:multiproperties>'
            + square(own='pid="9" pindex="0"'),
            {GREEN},
        ),
    ],
)
def test_colours(packed, resources, colors):
    scene = packed(model(BASES + COLORS + resources))
    assert surface_colors(scene) == colors and scene.has_color


def test_a_mesh_of_several_megabytes_keeps_every_corner(tmp_path):
    ball = trimesh.creation.icosphere(5, radius=1e-4)
    scene = load(write(tmp_path / "a.3mf", ball.export(file_type="3mf")))
    assert abs(file_positions(scene)[scene.parts[0].indices] - ball.triangles).max() < 1e-9


def test_textures(packed):
    main = model(TEXTURE + square('pid="8" p1="0" p2="1" p3="2"', 'pid="8" p1="0" p2="2" p3="3"'))
    assert quarters(packed(main, {"3D/Textures/my skin.png": picture()})) == QUARTERS
    assert packed(main).missing_textures


def test_the_colour_below_shows_through_a_clear_texture(packed):
    layers = '<m:multiproperties id="9" pids="5 8"><m:multi pindices="1 2"/></m:multiproperties>'
    main = model(BASES + TEXTURE + layers + square(own='pid="9" pindex="0"'))
    assert surface_colors(packed(main, {"3D/Textures/my skin.png": swatch((255, 0, 0, 0))})) == {BLUE}


def test_components_in_files_of_their_own_and_units(packed):
    link = 'p:path="/3D/Objects/square.model" objectid="1"'
    main = model(group(2, link, f'{link} transform="0 2 0 -1 0 0 0 0 1 0 0 2,5"'), 2, 'unit="inch"')
    scene = packed(main, {"3D/Objects/square.model": model(BASES + square(own='pid="5" pindex="0"'))})
    assert (scene.extents.tolist(), scene.metres_per_unit, surface_colors(scene)) == (
        [1, 3.5, 2],
        0.0254,
        {RED},
    )
    assert packed(model(square())).metres_per_unit == 0.001
    with refused("missing_file", "square.model"):
        packed(main)


def test_a_bambu_project_has_its_filaments_and_no_modifiers(packed):
    settings = (
        '<config><object id="3"><metadata key="extruder" value="1"/>'
        '<part id="1" subtype="normal_part"><metadata key="extruder" value="2"/></part>'
        '<part id="2" subtype="modifier_part"/></object></config>'
    )
    others = {
        "Metadata/model_settings.config": settings,
        "Metadata/project_settings.config": '{"filament_colour": ["#00FF00", "#FF0000", "#0000FF"]}',
    }
    rest = square(number=2) + group(3, 'objectid="1"', 'objectid="2"')
    # Split in four, of which three have the third filament.
    scene = packed(model(square('paint_color="40C0C0C3"') + rest, 3), others)
    assert (faces(scene), surface_colors(scene)) == (2, {RED, BLUE})
    assert not packed(model(square() + rest, 3), others).has_color


def test_a_prusa_project_has_its_filaments(packed):
    volume = '<volume firstid="1" lastid="1"><metadata type="volume" key="extruder" value="2"/></volume>'
    others = {
        "Metadata/Slic3r_PE_model.config": f'<config><object id="1">{volume}</object></config>',
        "Metadata/Slic3r_PE.config": '; extruder_colour = "";#0000FF\n; filament_colour = #FF0000;#FF0000\n',
    }
    assert surface_colors(packed(model(square()), others)) == {RED, BLUE}


def test_what_would_grow_without_end_is_refused(packed):
    doubling = "".join(group(n + 1, f'objectid="{n}"', f'objectid="{n}"') for n in range(1, 50))
    with refused("limit", "triangles"):
        packed(model(square() + doubling, 50), triangles=1000)
    with refused("corrupt", "hold themselves"):
        packed(model(group(1, 'objectid="1"')))
    with refused("corrupt", "document type"):
        packed('<!DOCTYPE model [<!ENTITY a "b">]>' + model(square()))
    with refused("corrupt", "vertices"):
        packed(model(square().replace('v3="3"', 'v3="9"')))

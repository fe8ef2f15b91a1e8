"""pyrender with our own shader, which a software driver runs several times faster than the stock one."""

import ctypes
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.cameras import Camera
from trimarf_assets.geometry.faults import GRAPHICS_REMEDY
from trimarf_assets.geometry.scene import CLAY, SOLID, Part
from trimarf_assets.geometry.textures import Texture
from trimarf_assets.geometry.twins import has_twins

# Linux draws without a display through EGL. On macOS and Windows pyrender opens a hidden window.
if sys.platform == "linux":
    os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
    os.environ.setdefault("EGL_PLATFORM", "surfaceless")
    # The viewer would import pyglet's windows, which need X11 and GLU even when none is opened.
    sys.modules.setdefault("pyrender.viewer", type(sys)("pyrender.viewer")).__dict__.setdefault(
        "Viewer", None
    )

import pyrender
from OpenGL import GL
from OpenGL.arrays.ctypesparameters import CtypesParameterHandler
from pyrender.shader_program import ShaderProgramCache

# Python 3.12 renamed the type of `byref`'s result, and PyOpenGL 3.1.0 then can't make a texture.
CtypesParameterHandler().register([type(ctypes.byref(ctypes.c_int()))])

_SHADERS = Path(__file__).with_name("shaders")
_MODES = {1: GL.GL_POINTS, 2: GL.GL_LINES, 3: GL.GL_TRIANGLES}
_WRAPS = {"repeat": GL.GL_REPEAT, "clamp": GL.GL_CLAMP_TO_EDGE, "mirror": GL.GL_MIRRORED_REPEAT}
_PAINT_SIDE = 96
_SURVEY = "SURVEY"
_IN_PLACE = np.eye(4)
# The winding that is drawn, and the vertex shader's `push`.
_AS_THEY_COME, _FRONTS, _BACKS = (GL.GL_CCW, 0.0), (GL.GL_CCW, 1.0), (GL.GL_CW, 1.0001)


class Studio:
    """One scene's parts, ready to be drawn from any camera."""

    def __init__(self, parts: list[Part], size: int, texture_side: int) -> None:
        self._size = size
        self.parts = parts
        self._scene = pyrender.Scene()
        textures: dict[Any, pyrender.Texture] = {}
        point_size = _point_size(parts, size)
        twins = has_twins(parts)
        for number, part in enumerate(parts):
            self._scene.add(
                pyrender.Mesh([_Primitive(part, textures, texture_side, point_size, twins)], name=str(number))
            )
        self._camera = self._scene.add(pyrender.PerspectiveCamera(1.0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        """Drop the buffers and textures, so that they do not count against the next object."""
        context = _context()
        context._platform.make_current()
        context._renderer._update_context(pyrender.Scene(), 0)

    def draw(self, camera: Camera, background: int, white_gain: float = 0.0) -> np.ndarray:
        """(size, size, 4) uint8 over a grey level. Alpha is 0 exactly where nothing was drawn.

        With a `white_gain`, white paint is brightened by that factor, and its shadows are lighter.
        """
        return self._shoot(camera, background, self._size, {"white_gain": white_gain, "only_paint": False})

    def paint(self, camera: Camera) -> np.ndarray:
        """A small picture over black, of the colours without light. Polished metal is dark in it."""
        return self._shoot(camera, 0, min(_PAINT_SIDE, self._size), {"white_gain": 0.0, "only_paint": True})

    def cut_out(self, camera: Camera) -> np.ndarray:
        """(size, size, 4) uint8 over nothing, with lights that stay put. Alpha is straight."""

        def over(background: int) -> np.ndarray:
            return self._shoot(camera, background, self._size, {}, "FIXED_LIGHTS").astype(np.float32)

        over_black = over(0)
        alpha = over_black[..., 3:]
        # pyrender blends alpha as it does a colour, so what a clear part covers is told by a second picture.
        if any(node.mesh.primitives[0].see_through for node in self._scene.mesh_nodes):
            alpha = 255 - (over(255) - over_black)[..., 1:2]
        colors = over_black[..., :3] * (255 / alpha.clip(1))
        return np.dstack([colors, alpha]).clip(0, 255).round().astype(np.uint8)

    def survey(self, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
        """The nearest surface at the middle of each pixel, clear or not.

        Its (size, size) depth along the camera's axis, which is infinite where there is none, and its
        (size, size, 3) unit normal in the camera's frame. Lines and points have no normal, and get zeros.
        """
        colors, buffer = self._shoot(camera, 0, self._size, {}, _SURVEY)
        depth = camera.near * camera.far / (camera.far - buffer * (camera.far - camera.near))
        normals = (colors[..., :3] / np.float32(127.5) - 1) * (colors[..., :3].any(axis=2, keepdims=True))
        return np.where(buffer < 1, depth, np.inf), normals

    def _shoot(
        self, camera: Camera, background: int, size: int, uniforms: dict[str, Any], mode: str = "STUDIO"
    ) -> Any:
        lens = self._camera.camera
        lens.yfov, lens.znear, lens.zfar = camera.yfov, camera.near, camera.far
        self._scene.set_pose(self._camera, camera.pose)
        self._scene.bg_color = np.array([*[background / 255] * 3, 0.0])
        context = _context()
        context.viewport_width = context.viewport_height = self._size
        context._renderer.side, context._renderer.uniforms, context._renderer.mode = size, uniforms, mode
        try:
            return context.render(self._scene)
        except GL.GLError as error:
            if error.err == GL.GL_OUT_OF_MEMORY:
                raise MemoryError from error
            raise TrimarfError(f"The OpenGL driver {driver()} failed with error {error.err}.") from error


def driver() -> str:
    _context()._platform.make_current()
    return (
        f"{GL.glGetString(GL.GL_RENDERER).decode()} ({os.environ.get('PYOPENGL_PLATFORM', 'hidden window')})"
    )


@cache
def _context() -> pyrender.OffscreenRenderer:
    try:
        context = pyrender.OffscreenRenderer(64, 64)
    except Exception as error:
        raise TrimarfError(
            f"No OpenGL driver can draw the views ({type(error).__name__}). {GRAPHICS_REMEDY}"
        ) from error
    context._renderer = _Renderer(64, 64)
    return context


def _compile(program: Any) -> None:
    try:
        program._add_to_context()
    except RuntimeError as error:
        log = " ".join(str(error.args[0]).split())[:200]
        raise TrimarfError(f"The OpenGL driver {driver()} rejects our shader: {log}") from error


def _point_size(parts: list[Part], size: int) -> float:
    """Pixels across a point, so that the points of a scan close up into a surface."""
    points = sum(len(part.indices) for part in parts if part.corners == 1)
    return float(np.clip(1.2 * size / max(points, 1) ** 0.5, 2, max(size / 50, 2)))


class _Primitive(pyrender.Primitive):
    """A part with the defines, uniforms and maps that our shader takes."""

    def __init__(
        self, part: Part, textures: dict[Any, Any], side: int, point_size: float, twins: bool
    ) -> None:
        material = part.material or CLAY
        self.see_through = material.see_through and part.corners == 3
        self.maps = {}
        self.uniforms: dict[str, Any] = {"point_size": point_size}
        for name, texture in material.maps.items():
            if uploaded := _upload(
                texture, side if name in ("color_map", "emission_map") else side // 2, textures
            ):
                self.maps[name] = uploaded
                u, v = np.reshape(texture.transform, (2, 3)).astype(float)
                rows = np.zeros((2, 2, 2))
                rows[:, texture.uv_set] = u[:2], v[:2]
                self.uniforms |= {f"{name}_u": rows[0].ravel(), f"{name}_v": rows[1].ravel()}
                self.uniforms[f"{name}_at"] = np.array([u[2], v[2]])
        # Where faces lie back to back, fronts and backs are drawn apart, so that the backs can yield.
        self.sides = (
            [_FRONTS, _BACKS]
            if twins and part.corners == 3 and not material.single_sided
            else [_AS_THEY_COME]
        )
        both_at_once = not (twins or material.single_sided)
        look = _Look(self.maps, "BLEND" if self.see_through else "OPAQUE", both_at_once)
        normals = part.normals if part.corners == 3 else None
        super().__init__(
            part.positions,
            normals,
            None,
            part.uvs.get(0),
            part.uvs.get(1),
            part.colors,
            material=look,
            mode=_MODES[part.corners],
        )
        self._indices = part.indices  # The setter would round them to float32.
        self.middle = part.positions[:: len(part.positions) // 64 + 1].mean(0)

        arrays = {"NORMAL": normals, "UV0": self.texcoord_0, "UV1": self.texcoord_1, "TINT": self.color_0}
        present = [name for name, array in arrays.items() if array is not None]
        flags = {
            "CUTS": material.alpha != "opaque",
            "SEE_THROUGH": self.see_through,
            "NO_FACES": part.corners < 3,
        }
        self.defines = {f"{name}_LOC": location for location, name in enumerate(present, 1)}
        self.defines |= {name: 1 for name, on in flags.items() if on}
        self.defines |= {f"HAS_{name.upper()}": 1 for name in self.maps}

        # An unlit picture has its light painted in. Plain unlit colours are shaded, or they show no shape.
        painted = 0.75 * (material.unlit and "color_map" in self.maps)
        if part.corners < 3:
            painted = 1.0 if material is CLAY else 0.2
        # Without its map, a metallic factor of 1 would turn the whole surface to metal.
        unknown = material.unlit or (material.metal_rough_map and "metal_rough_map" not in self.maps)
        finish = (0, 0.8) if unknown else (material.metallic, material.roughness)
        self.uniforms |= {
            "base": np.array([*material.color, material.opacity], float),
            "finish": np.clip([*finish, material.transmission, float(painted)], 0, 1),
            "emission": np.array(material.emission, float),
        }
        # Alpha ranges, each with whether it hides what lies behind. Solid texels of a blended material do.
        self.solid_range = {"opaque": (-1.0, 9.0), "mask": (material.cutoff, 9.0), "blend": (SOLID, 9.0)}[
            material.alpha
        ]
        self.clear_range = (0.004, SOLID)
        if material.transmission > 0 and self.see_through:
            self.clear_range = (0.004, 9.0) if material.alpha == "blend" else self.solid_range
        self.has_solid = not self.see_through or material.transmission == 0


class _Look(pyrender.MetallicRoughnessMaterial):
    """Tells pyrender which textures to keep on the device, and how to blend and cull."""

    def __init__(self, maps: dict[str, Any], alpha_mode: str, double_sided: bool) -> None:
        super().__init__(alphaMode=alpha_mode, doubleSided=double_sided)
        self._maps = maps

    def _compute_textures(self) -> set[Any]:
        return set(self._maps.values())


def _upload(texture: Texture, side: int, known: dict[Any, Any]) -> Any:
    key = (texture.picture, texture.wrap, texture.nearest)
    if key not in known and (pixels := texture.picture.pixels(side)) is not None:
        sampler = pyrender.Sampler(
            magFilter=GL.GL_NEAREST if texture.nearest else GL.GL_LINEAR,
            minFilter=GL.GL_LINEAR_MIPMAP_NEAREST,
            wrapS=_WRAPS[texture.wrap[0]],
            wrapT=_WRAPS[texture.wrap[1]],
        )
        # pyrender turns a picture upside down, and our coordinates start at its top.
        known[key] = pyrender.Texture(sampler=sampler, source=pixels[::-1], source_channels="RGBA")
    return known.get(key)


class _Renderer(pyrender.Renderer):
    def __init__(self, width: int, height: int) -> None:
        super().__init__(width, height)
        self.dpscale = 1  # pyrender doubles every size on macOS, which only a window needs.
        self._program_cache = ShaderProgramCache(str(_SHADERS))
        self.side = width
        """Of the corner that is drawn in. Buffers of another size would take longer to make than to fill."""
        self.uniforms: dict[str, Any] = {}
        self.mode = "STUDIO"
        """A name that is defined for the shaders."""

    def _forward_pass(self, scene: Any, flags: int, seg_node_map: None = None) -> Any:
        """Draw what is solid, then what is clear from far to near."""
        self._configure_forward_pass_viewport(flags)
        if is_survey := self.mode == _SURVEY:  # Smoothing an edge would give depths that are on no surface.
            GL.glBindFramebuffer(GL.GL_DRAW_FRAMEBUFFER, self._main_fb)
        GL.glViewport(0, 0, self.side, self.side)
        GL.glEnable(GL.GL_SCISSOR_TEST)
        GL.glScissor(0, 0, self.side, self.side)
        GL.glClearColor(*scene.bg_color)
        GL.glClear(GL.GL_COLOR_BUFFER_BIT | GL.GL_DEPTH_BUFFER_BIT)
        view, projection = self._get_camera_matrices(scene)
        # In the order of their making, so that coincident faces resolve alike in every run.
        nodes = sorted(scene.mesh_nodes, key=lambda node: int(node.mesh.name))
        primitives = [node.mesh.primitives[0] for node in nodes]
        # Lines alone are bold, where the driver can. Beside faces they are edges, and must not hide them.
        bold = sys.platform == "linux" and all(p.mode != GL.GL_TRIANGLES for p in primitives)
        GL.glLineWidth(max(self.side / 200, 1) if bold else 1)
        clear = sorted((p for p in primitives if p.see_through), key=lambda p: view[2, :3] @ p.middle)
        for primitive, solid in [
            *((p, True) for p in primitives if p.has_solid),
            *((p, False) for p in clear),
        ]:
            defines = primitive.defines | {self.mode: 1}
            program = self._program_cache.get_program("studio.vert", "studio.frag", defines=defines)
            if not program._in_context():
                _compile(program)
            program._bind()
            alpha_range = np.array(primitive.solid_range if solid else primitive.clear_range, float)
            for name, value in {
                "V": view,
                "P": projection,
                "alpha_range": alpha_range,
                **self.uniforms,
                **primitive.uniforms,
            }.items():
                program.set_uniform(name, value)
            for name, texture in primitive.maps.items():
                self._bind_texture(texture, name, program)
            GL.glDepthMask(solid or is_survey)
            for winding, push in primitive.sides:
                GL.glFrontFace(winding)
                program.set_uniform("push", push)
                self._bind_and_draw_primitive(primitive, _IN_PLACE, program, flags)
            self._reset_active_textures()
        if is_survey:
            return self._read(GL.GL_RGBA, np.uint8), self._read(GL.GL_DEPTH_COMPONENT, np.float32)[..., 0]
        box = (0, 0, self.side, self.side)
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, self._main_fb_ms)
        GL.glBindFramebuffer(GL.GL_DRAW_FRAMEBUFFER, self._main_fb)
        GL.glBlitFramebuffer(*box, *box, GL.GL_COLOR_BUFFER_BIT, GL.GL_NEAREST)
        return self._read(GL.GL_RGBA, np.uint8)

    def _read(self, channels: int, kind: type) -> np.ndarray:
        """pyrender's own read-back always fetches and converts the depth, which takes longer than drawing."""
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, self._main_fb)
        number = GL.GL_UNSIGNED_BYTE if kind is np.uint8 else GL.GL_FLOAT
        data = GL.glReadPixels(0, 0, self.side, self.side, channels, number)
        return np.frombuffer(data, kind).reshape(self.side, self.side, -1)[::-1]

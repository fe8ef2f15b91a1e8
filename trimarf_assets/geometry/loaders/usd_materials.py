"""USD materials: UsdPreviewSurface, and the base colour of MaterialX and MDL shaders."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from pxr import Sdf, UsdShade

from trimarf_assets.geometry.color import factor
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.loaders.polygons import UvNames
from trimarf_assets.geometry.scene import Material
from trimarf_assets.geometry.textures import Texture, Wrap, from_bottom_left

_COLORS = ("diffuseColor", "base_color", "diffuse_texture", "diffuse_color_constant")
_WRAPS: dict[str, Wrap] = {"clamp": "clamp", "black": "clamp", "mirror": "mirror"}


class Materials:
    def __init__(self, bundle: Bundle, assets: dict[str, tuple[str, str]]) -> None:
        self._bundle = bundle
        self._assets = assets
        self.uv_names = UvNames()
        self._known: dict[Sdf.Path, tuple[Material | None, str | None]] = {}

    def of(self, prim: Any) -> tuple[Material | None, str | None]:
        """The prim's material, and the name of the primvar that holds its colours, if one does."""
        binding = UsdShade.MaterialBindingAPI(prim)
        bound = binding.ComputeBoundMaterial("preview")[0] or binding.ComputeBoundMaterial("full")[0]
        if not bound:
            return None, None
        if bound.GetPath() not in self._known:
            shaders = (bound.ComputeSurfaceSource(context)[0] for context in ("", "mtlx", "mdl"))
            shader = next(filter(None, shaders), None)
            self._known[bound.GetPath()] = self._material(shader) if shader else (None, None)
        return self._known[bound.GetPath()]

    def _material(self, shader: Any) -> tuple[Material | None, str | None]:
        def number(name: str, default: float) -> float:
            value = _input(shader, name)
            return value if isinstance(value, int | float) else default

        source = next((found for name in _COLORS if (found := _input(shader, name)) is not None), None)
        glow = _input(
            shader, "emission_color" if "unlit" in (shader.GetShaderId() or "") else "emissiveColor"
        )
        color_map, emission_map, mask = map(self._texture, (source, glow, _input(shader, "opacity")))
        plain_glow = (
            (0, 0, 0) if glow is None or isinstance(glow, UsdShade.Shader) else factor(glow, srgb=False)
        )
        primvar = None if color_map else _primvar(source)
        if isinstance(source, UsdShade.Shader):
            color = (_input(source, "scale") or (1, 1, 1)) if color_map else (1, 1, 1)
            if not (color_map or primvar):
                return None, None  # A procedural colour, which we can't compute.
        elif source is None and (emission_map or any(plain_glow)):
            color = (0, 0, 0)
        else:
            color = (1, 1, 1) if color_map else source
        if color is None:
            return None, None
        opacity, cutoff = number("opacity", 1), number("opacityThreshold", 0)
        material = Material(
            color=factor(color, srgb=False),
            # At opacity 0 a preview surface is clear glass, and still reflects.
            opacity=opacity if cutoff else max(opacity, 0.05),
            metallic=number("metallic", 0),
            roughness=number("roughness", 0.5),
            emission=(1, 1, 1) if emission_map else plain_glow,
            color_map=color_map,
            normal_map=self._texture(_input(shader, "normal")),
            emission_map=emission_map,
            alpha="mask" if cutoff else "blend" if opacity < 1 else "opaque",
            cutoff=cutoff,
            name=shader.GetPrim().GetParent().GetName(),
        )
        return material.masked(mask), primvar

    def _texture(self, source: Any) -> Texture | None:
        asset = _input(source, "file") if isinstance(source, UsdShade.Shader) else source
        if not isinstance(asset, Sdf.AssetPath) or asset.path not in self._assets:
            return None
        owner, reference = self._assets[asset.path]
        texture = Texture(self._bundle.picture(reference, owner=owner))
        if asset is source:
            return texture
        wrap_s, wrap_t = (_WRAPS.get(_input(source, name), "repeat") for name in ("wrapS", "wrapT"))
        texture = replace(texture, wrap=(wrap_s, wrap_t), uv_set=self.uv_names.number(_primvar(source)))
        moved = _input(source, "st")
        if not isinstance(moved, UsdShade.Shader) or moved.GetShaderId() != "UsdTransform2d":
            return texture
        angle = math.radians(_input(moved, "rotation") or 0)
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        matrix = np.column_stack(
            [turn * (_input(moved, "scale") or (1, 1)), _input(moved, "translation") or (0, 0)]
        )
        return replace(texture, transform=from_bottom_left(matrix))


def _primvar(node: Any) -> str | None:
    """The name of the primvar that a shader reads, itself or through a texture and a transform."""
    for _ in range(4):
        if not isinstance(node, UsdShade.Shader):
            break
        if isinstance(name := _input(node, "varname") or _input(node, "geomprop"), str):
            return name
        node = _input(node, "st") or _input(node, "texcoord") or _input(node, "in")
    return None


def _input(shader: Any, name: str) -> Any:
    """An input's value, or the shader that computes it, or None."""
    port = shader.GetInput(name)
    for attribute in port.GetValueProducingAttributes() if port else ():
        return (
            UsdShade.Shader(attribute.GetPrim()) if UsdShade.Output.IsOutput(attribute) else attribute.Get()
        )
    return None

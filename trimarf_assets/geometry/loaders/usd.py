"""USD and USDZ, composed by Pixar's library and taken at their first frame."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import trimesh
from pxr import Gf, Usd, UsdGeom, UsdSkel

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.color import rgba
from trimarf_assets.geometry.faults import check_triangles
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.loaders.polygons import from_polygons
from trimarf_assets.geometry.loaders.usd_layers import Layers
from trimarf_assets.geometry.loaders.usd_materials import Materials
from trimarf_assets.geometry.scene import Model, Part
from trimarf_assets.settings.geometry import Limits

_Z_TO_AXIS = {"X": [2, 0, 1], "Y": [1, 2, 0], "Z": [0, 1, 2]}


def load(bundle: Bundle) -> Model:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        layers = Layers(bundle.store, Path(folder))
        stage = Usd.Stage.Open(layers.copy(bundle.path))
        time = Usd.TimeCode(stage.GetStartTimeCode())
        animated = any(layer.ListAllTimeSamples()[1:] for layer in stage.GetUsedLayers())
        if rigged := any(prim.IsA(UsdSkel.Root) for prim in stage.Traverse()):
            _pose_skins(stage, time)
        reader = _Reader(Materials(bundle, layers.assets), time, bundle.limits)
        parts = list(reader.below(stage.GetPseudoRoot(), np.eye(4)[None]))
        if layers.missing and not parts:
            raise BadObject(
                "missing_file", f"The model needs {layers.missing[0]}, which is not inside the source."
            )
        return Model(
            parts,
            up="z" if layers.stated("upAxis") == "Z" else "y",
            animated=animated,
            rigged=rigged,
            metres_per_unit=layers.stated("metersPerUnit"),
        )


def _pose_skins(stage: Any, time: Any) -> None:
    # Older exporters bind skins without declaring the schema, and USD then ignores them.
    for prim in list(stage.Traverse()):
        if (
            prim.HasRelationship("skel:skeleton")
            or prim.HasRelationship("skel:animationSource")
            or prim.HasAttribute("primvars:skel:jointIndices")
        ):
            UsdSkel.BindingAPI.Apply(prim)
    UsdSkel.BakeSkinning(stage.Traverse(), Gf.Interval(time.GetValue()))


class _Reader:
    def __init__(self, materials: Materials, time: Any, limits: Limits) -> None:
        self._materials = materials
        self._time = time
        self._limits = limits
        self._transforms = UsdGeom.XformCache(time)
        self._count = 0

    def below(self, root: Any, copies: np.ndarray) -> Iterator[Part]:
        """The parts under a prim, each moved by the (k, 4, 4) poses of the instancers above."""
        prims = iter(Usd.PrimRange(root, Usd.TraverseInstanceProxies(Usd.PrimIsActive & ~Usd.PrimIsAbstract)))
        for prim in prims:
            shown = UsdGeom.Imageable(prim)
            hidden = shown and shown.GetVisibilityAttr().Get(self._time) == "invisible"
            if (
                hidden
                or (shown and shown.GetPurposeAttr().Get() in ("guide", "proxy"))
                or (prim != root and not prim.IsDefined() and prim.GetParent().IsDefined())
            ):
                prims.PruneChildren()
            elif prim.IsA(UsdGeom.PointInstancer):
                prims.PruneChildren()
                yield from self._instanced(prim, copies)
            elif prim.IsA(UsdGeom.Gprim):
                poses, names = copies @ self._pose(prim), tuple(str(prim.GetPath()).split("/"))
                for part in self._shape(prim):
                    self._count += len(part.indices) * len(poses)
                    check_triangles(self._count, self._limits)
                    yield replace(part, poses=poses, names=names)

    def _pose(self, prim: Any) -> np.ndarray:
        return np.array(self._transforms.GetLocalToWorldTransform(prim)).T

    def _instanced(self, prim: Any, copies: np.ndarray) -> Iterator[Part]:
        instancer = UsdGeom.PointInstancer(prim)
        chosen = self._array(prim, "protoIndices")
        check_triangles(len(chosen) * len(copies), self._limits)
        places = instancer.ComputeInstanceTransformsAtTime(
            self._time, self._time, applyMask=instancer.IgnoreMask
        )
        poses = self._pose(prim) @ np.array(places).reshape(-1, 4, 4).transpose(0, 2, 1)
        shown = np.array(instancer.ComputeMaskAtTime(self._time) or [True] * len(chosen), bool)
        for number, path in enumerate(instancer.GetPrototypesRel().GetTargets()):
            if len(poses) and (prototype := prim.GetStage().GetPrimAtPath(path)):
                # The instance's pose includes the prototype's own, and replaces those above it.
                own = poses[(chosen == number) & shown] @ np.linalg.pinv(self._pose(prototype))
                yield from self.below(prototype, (copies[:, None] @ own).reshape(-1, 4, 4))

    def _array(self, prim: Any, name: str) -> np.ndarray:
        value = prim.GetAttribute(name).Get(self._time)
        return np.array(value) if value else np.empty(0, int)

    def _shape(self, prim: Any) -> list[Part]:
        positions, counts, corners = self._topology(prim)
        if not len(positions):
            return []
        subsets = [
            s
            for s in UsdGeom.Subset.GetAllGeomSubsets(UsdGeom.Imageable(prim))
            if self._materials.of(s.GetPrim())[0]
        ]
        looks = [self._materials.of(owner) for owner in (prim, *(subset.GetPrim() for subset in subsets))]
        chosen = np.zeros(len(counts), int)
        for slot, subset in enumerate(subsets, 1):
            faces = self._array(subset.GetPrim(), "indices")
            chosen[faces[faces < len(counts)]] = slot
        primvars = UsdGeom.PrimvarsAPI(prim)

        def primvar(*names: str) -> np.ndarray | None:
            for name in names:
                if (found := primvars.FindPrimvarWithInheritance(name)) and (
                    values := found.ComputeFlattened(self._time)
                ):
                    return _at_corners(np.array(values), found.GetInterpolation(), counts, corners)
            return None

        others = [
            p.GetPrimvarName()
            for p in primvars.GetPrimvarsWithValues()
            if p.GetTypeName() in ("texCoord2f[]", "float2[]")
        ]
        painted = [name for _, name in looks if name]
        colors = primvar(*painted, "displayColor") if painted or not any(look for look, _ in looks) else None
        normals = primvar("normals")
        if normals is None and prim.IsA(UsdGeom.Mesh):
            interpolation = UsdGeom.Mesh(prim).GetNormalsInterpolation()
            normals = _at_corners(self._array(prim, "normals"), interpolation, counts, corners)
        return from_polygons(
            positions,
            counts,
            corners,
            normals=normals,
            uv=self._materials.uv_names.sets(
                [look for look, _ in looks], lambda name: primvar(*filter(None, [name, "st", *others]))
            ),
            colors=None if colors is None else rgba(colors, srgb=False),
            materials=[look for look, _ in looks],
            chosen=chosen,
        )

    def _topology(self, prim: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Positions, counts and corners, as `from_polygons` takes them."""
        if not prim.IsA(UsdGeom.PointBased):
            solid = self._solid(prim)
            return solid.vertices, np.full(len(solid.faces), 3), solid.faces.ravel()
        points = self._array(prim, "points")
        if prim.IsA(UsdGeom.Mesh):
            return points, self._array(prim, "faceVertexCounts"), self._array(prim, "faceVertexIndices")
        if prim.IsA(UsdGeom.Curves):
            starts = np.setdiff1d(
                np.arange(len(points)), np.cumsum(self._array(prim, "curveVertexCounts")) - 1
            )
            return points, np.full(len(starts), 2), np.column_stack([starts, starts + 1]).ravel()
        return points, np.ones(len(points), int), np.arange(len(points))

    def _solid(self, prim: Any) -> trimesh.Trimesh:
        size = {a.GetName(): a.Get(self._time) for a in prim.GetAttributes()}
        make = trimesh.creation
        match prim.GetTypeName().removesuffix("_1"):
            case "Cube":
                return make.box([size["size"]] * 3)
            case "Sphere":
                return make.icosphere(4, size["radius"])
            case "Cylinder":
                solid = make.cylinder(size.get("radius") or size["radiusBottom"], size["height"], sections=64)
            case "Capsule":
                solid = make.capsule(size["height"], size.get("radius") or size["radiusBottom"])
            case "Cone":
                solid = make.cone(size["radius"], size["height"], sections=64)
            case "Plane":
                solid = make.box([size["width"], size["length"], 0])
            case _:
                return trimesh.Trimesh()
        centred = solid.vertices - solid.bounds.mean(0)
        return trimesh.Trimesh(centred[:, _Z_TO_AXIS[size["axis"]]], solid.faces, process=False)


def _at_corners(
    values: np.ndarray, interpolation: str, counts: np.ndarray, corners: np.ndarray
) -> np.ndarray | None:
    """(c, k) from a primvar's values, or None if there are too few."""
    if interpolation == "constant":
        picks = np.zeros(len(corners), int)
    elif interpolation == "uniform":
        picks = np.arange(len(counts)).repeat(counts)
    else:
        picks = np.arange(len(corners)) if interpolation == "faceVarying" else corners
    return values[picks] if values.ndim == 2 and picks.max(initial=0) < len(values) else None

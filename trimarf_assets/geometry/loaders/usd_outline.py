"""A program that prints a line of JSON for each USD layer named on its standard input."""

import json
import sys
from typing import Any

from pxr import Sdf, Tf


def outline(layer: Sdf.Layer) -> dict[str, Any]:
    """The layers that it brings in, those that it puts below its root prim, and those that it moves there."""
    paths: list[Sdf.Path] = []
    layer.Traverse("/", paths.append)
    layers, children, placed, component = list(layer.subLayerPaths), [], [], False
    choices: dict[str, str] = {}
    for path in paths:
        if not (path.IsPrimPath() or path.IsPrimVariantSelectionPath()):
            continue
        if not (prim := layer.GetPrimAtPath(path)):
            continue
        arcs = (arc for kind in (prim.referenceList, prim.payloadList) for arc in kind.GetAppliedItems())
        names = [arc.assetPath for arc in arcs if arc.assetPath]
        layers += names
        if path.StripAllVariantSelections().IsRootPrimPath():
            component |= prim.kind == "component" and layer.defaultPrim in ("", prim.name)
        else:
            children += names
            if path.GetParentPath().IsPrimVariantSelectionPath() and names:
                choices[prim.name] = names[0]
        if "xformOpOrder" in prim.attributes:
            placed += names[:1]
    # Variants that each add a child of another name offer a choice of things, not forms of one.
    placed += choices.values() if len(choices) > 1 else ()
    return {"layers": layers, "children": children, "placed": placed, "component": component}


if __name__ == "__main__":
    for file in sys.stdin.buffer.read().decode().splitlines():
        try:
            opened = Sdf.Layer.OpenAsAnonymous(file)
        except Tf.ErrorException:
            opened = None
        print(json.dumps(outline(opened) if opened else None), flush=True)

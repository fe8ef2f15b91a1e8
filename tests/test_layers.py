"""Imports point only down the list in docs/architecture.md, even those inside functions."""

import ast
from graphlib import TopologicalSorter

from tests.lakes import ROOT

LAYERS = [
    {"__init__", "__main__"},
    {"cli", "api"},
    {"editing"},
    {"review", "ask", "search", "export", "evaluation", "teaching"},
    *({name} for name in ("definitions", "orchestration", "engine", "stages", "perception", "agents")),
    *({name} for name in ("sources", "models", "geometry", "lake", "settings")),
]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_bytes()
    )
    for path in (ROOT / "trimarf_assets").rglob("*.py")
}


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def package(module):
    return module.split(".")[1] if "." in module else "__init__"


def depth(module):
    """The single modules at the top of the package, such as `errors`, lie below all the others."""
    return next((number for number, layer in enumerate(LAYERS) if package(module) in layer), len(LAYERS))


def test_imports_point_down():
    upward = [
        (module, name)
        for module, tree in MODULES.items()
        for name in imported(tree)
        if name in MODULES and depth(name) < depth(module)
    ]
    assert upward == []


def test_no_modules_or_packages_import_each_other_in_a_circle():
    graph = {module: set(imported(tree)) & MODULES.keys() for module, tree in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)
    packages = TopologicalSorter()
    for module, names in graph.items():
        packages.add(package(module), *{package(name) for name in names} - {package(module)})
    assert set(packages.static_order()) == set(map(package, MODULES))


def test_only_orchestration_imports_dagster():
    users = {package(m) for m, tree in MODULES.items() if any(n == "dagster" for n in imported(tree))}
    assert users == {"orchestration", "definitions"}


def test_no_run_loads_a_second_openmp_runtime_beside_torchs():
    """These libraries each bring their own, and on macOS work in two at once crashes the process."""

    def users(library):
        return {m for m, tree in MODULES.items() if library in (n.split(".")[0] for n in imported(tree))}

    assert not users("faiss")
    assert users("open3d") == {"trimarf_assets.geometry.cloud"}  # which only the mesh workers load
    assert not any("trimarf_assets.geometry.cloud" in imported(tree) for tree in MODULES.values())
    assert set(map(package, users("sklearn"))) <= {"evaluation", "teaching"}

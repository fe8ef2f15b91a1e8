"""Speed and memory of the geometry stages.

python -m benchmarks.geometry {memory,scale} [FOLDER] [--every N]

FOLDER holds glTF objects. The contests with other renderers are parts of `python -m benchmarks`. In them,
everyone gets all the cores, and start-up is not timed.
"""

import argparse
import io
import json
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import trimesh
from PIL import Image

from benchmarks.bench import Bench, Figure, apart
from trimarf_assets.geometry import blender
from trimarf_assets.geometry.files import ModelFile, list_models
from trimarf_assets.geometry.workers import MeshJob, MeshWorkers
from trimarf_assets.settings.geometry import Cloud, Limits, Mesh, Views

VIEWS, CLOUD = Views(), Cloud()

CYCLES = """
import bpy, json, pathlib, sys, time
from mathutils import Matrix
folder = pathlib.Path(sys.argv[-1])
Z_UP = Matrix(((1, 0, 0, 0), (0, 0, -1, 0), (0, 1, 0, 0), (0, 0, 0, 1)))
seconds = {}
for path, views in json.loads((folder / "jobs.json").read_text()).items():
    bpy.ops.wm.read_factory_settings(use_empty=True)
    started, scene = time.perf_counter(), bpy.context.scene
    try:
        bpy.ops.import_scene.gltf(filepath=path)
    except RuntimeError:
        continue
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 16, False
    scene.render.use_persistent_data, scene.view_settings.view_transform = True, "Standard"
    scene.render.resolution_x = scene.render.resolution_y = 512
    scene.world = bpy.data.worlds.new("white")
    scene.world.use_nodes = True
    scene.world.node_tree.nodes["Background"].inputs[0].default_value = (1, 1, 1, 1)
    scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
    scene.collection.objects.link(scene.camera)
    for view in views:
        pose = Z_UP @ Matrix(view["pose"])
        scene.camera.matrix_world, lens = pose.normalized(), scene.camera.data
        lens.angle = view["yfov"]
        lens.clip_start, lens.clip_end = pose.median_scale / 50, pose.median_scale * 50
        scene.render.filepath = str(folder / f"{pathlib.Path(path).stem}-{view['name']}.png")
        bpy.ops.render.render(write_still=True)
    seconds[path] = time.perf_counter() - started
(folder / "seconds.json").write_text(json.dumps(seconds))
"""


def path_of(job: MeshJob) -> str:
    return str(job.file.root / job.file.path)


def ours(workers: MeshWorkers, jobs: list[MeshJob]) -> tuple[float, float]:
    """Seconds an object for the views and for the cloud, each with its own load."""
    started = time.perf_counter()
    results = workers.render(jobs, Mesh(), VIEWS)
    between = time.perf_counter()
    results += workers.sample(jobs, Mesh(), CLOUD)
    ended = time.perf_counter()
    assert not [result for result in results if isinstance(result, Exception)]
    return (between - started) / len(jobs), (ended - between) / len(jobs)


def warmed_up(workers: MeshWorkers, jobs: list[MeshJob]) -> dict[str, list[dict]]:
    """Each file's views. Drawing them also compiles the shaders."""
    workers.sample(jobs[:8], Mesh(), CLOUD)
    return dict(zip(map(path_of, jobs), workers.render(jobs, Mesh(), VIEWS), strict=True))


@cache
def plain_renderer():
    os.environ.update(PYOPENGL_PLATFORM="egl", EGL_PLATFORM="surfaceless", LP_NUM_THREADS="0")
    np.infty = np.inf  # pyrender needs it, and NumPy 2 dropped it.
    import pyrender

    return pyrender, pyrender.OffscreenRenderer(VIEWS.size, VIEWS.size)


def plain_views(path: str, rows: list[dict]) -> bool:
    """Whether the libraries, used as their documentation shows, could draw the file."""
    pyrender, renderer = plain_renderer()
    try:
        loaded = trimesh.load_scene(path).apply_transform(np.reshape(rows[0]["transform"], (4, 4)))
        scene = pyrender.Scene.from_trimesh_scene(loaded, ambient_light=[0.3] * 3)
        camera = scene.add(pyrender.PerspectiveCamera(rows[0]["camera_yfov"]))
        scene.add(pyrender.DirectionalLight(intensity=3), parent_node=camera)
        for row in rows:
            scene.set_pose(camera, np.reshape(row["camera_pose"], (4, 4)))
            color, depth = renderer.render(scene)
            Image.fromarray(color).save(io.BytesIO(), "JPEG", quality=92, subsampling=0)
        return bool(depth.any())
    except Exception:
        plain_renderer.cache_clear()
        return False


def plain_cloud(path: str, init_factor: int) -> None:
    import open3d

    mesh = trimesh.load_scene(path).to_mesh()
    vectors = open3d.utility.Vector3dVector
    shape = open3d.geometry.TriangleMesh(
        vectors(np.array(mesh.vertices)), open3d.utility.Vector3iVector(np.array(mesh.faces))
    )
    visual = mesh.visual.to_color() if mesh.visual.kind == "texture" else mesh.visual
    shape.vertex_colors = vectors(np.broadcast_to(visual.vertex_colors, (len(mesh.vertices), 4))[:, :3] / 255)
    shape.sample_points_poisson_disk(CLOUD.points, init_factor)


def against_plain(workers: MeshWorkers, jobs: list[MeshJob]) -> Iterator[Figure]:
    views = warmed_up(workers, jobs)
    os.environ["OMP_NUM_THREADS"] = "1"

    def timed(pool: ProcessPoolExecutor, function, *columns) -> float:
        started = time.perf_counter()
        list(pool.map(function, *columns))
        return (time.perf_counter() - started) / len(columns[0])

    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=spawn) as pool:
        paths = [
            path
            for path, done in zip(views, pool.map(plain_views, views, views.values()), strict=True)
            if done
        ]
        drawing = timed(pool, plain_views, paths, [views[path] for path in paths])
    with ProcessPoolExecutor(mp_context=spawn) as pool:
        timed(pool, plain_cloud, paths[:8], [2] * 8)
        sampling = {factor: timed(pool, plain_cloud, paths, [factor] * len(paths)) for factor in (5, 2)}
    own = ours(workers, [job for job in jobs if path_of(job) in paths])
    yield f"of {len(jobs)} files, the plain libraries draw", len(paths), ""
    yield "our views", own[0], "s an object"
    yield "our cloud", own[1], "s an object"
    yield "trimesh and pyrender's views", drawing, "s an object"
    for factor, seconds in sampling.items():
        yield f"Open3D's cloud, init_factor={factor}", seconds, "s an object"
        yield f"the plain libraries, init_factor={factor} / ours", (drawing + seconds) / sum(own), "x"


def against_cycles(workers: MeshWorkers, jobs: list[MeshJob], folder: Path) -> Iterator[Figure]:
    def camera(row: dict) -> dict:
        pose = np.linalg.inv(np.reshape(row["transform"], (4, 4))) @ np.reshape(row["camera_pose"], (4, 4))
        return {"name": row["view"], "pose": pose.tolist(), "yfov": row["camera_yfov"]}

    cameras = {path: list(map(camera, rows)) for path, rows in warmed_up(workers, jobs).items()}
    (folder / "jobs.json").write_text(json.dumps(cameras))
    (folder / "cycles.py").write_text(CYCLES)
    command = [*blender.command(blender.find_blender(), folder / "cycles.py"), folder]
    subprocess.run(command, env=blender.environment(), capture_output=True, check=True)
    seconds = json.loads((folder / "seconds.json").read_text())
    yield f"of {len(jobs)} files, Blender reads", len(seconds), ""
    if not seconds:
        return
    own, theirs = (
        sum(ours(workers, [job for job in jobs if path_of(job) in seconds])),
        np.mean([*seconds.values()]),
    )
    yield "our views and cloud, of those", own, "s an object"
    yield "Cycles' views", theirs, "s an object"
    yield "Cycles / ours", theirs / own, "x"


def mesh_jobs(root: Path, every: int) -> list[MeshJob]:
    return [MeshJob(ModelFile(root, path), 0) for path in islice(list_models(root), every - 1, None, every)]


def contest(against: Callable[..., Iterator[Figure]], root: Path, count: int, *more: Path) -> list[Figure]:
    with closing(MeshWorkers(Limits())) as workers:
        return list(against(workers, mesh_jobs(root, len([*list_models(root)]) // count), *more))


def plain_libraries(bench: Bench) -> list[Figure]:
    return apart(contest, against_plain, bench.corpus / "objects", bench.sizes.geometry)


def cycles(bench: Bench) -> list[Figure]:
    if not blender.find_blender():
        print("Skipped: it needs Blender.", file=sys.stderr)
        return []
    (pictures := bench.scratch / "cycles").mkdir()
    return contest(against_cycles, bench.corpus / "objects", bench.sizes.blender, pictures)


def memory(workers: MeshWorkers, jobs: list[MeshJob]) -> None:
    """Measured after whole rounds of the folder, so that the same objects were loaded last."""
    this, done = psutil.Process(), 0
    while done < 2000:
        workers.render(jobs, Mesh(), Views(set="front", size=256))
        workers.sample(jobs, Mesh(), Cloud(points=1000))
        done += len(jobs)
        resident = [process.memory_info().rss >> 20 for process in (this, *this.children())]
        print(f"{done} objects: {sum(resident)} MB in all, {resident}", flush=True)


def scale(folder: Path) -> None:
    def job(triangles: int, kind: str) -> MeshJob:
        side = round((triangles / 2) ** 0.5)
        torus = trimesh.creation.torus(1, 0.4, side, side, process=False)
        torus.export(folder / f"{triangles}.{kind}")
        return MeshJob(ModelFile(folder, f"{triangles}.{kind}"), 0)

    with closing(MeshWorkers(Limits(), processes=1)) as workers:
        for kind in ("glb", "ply", "stl"):
            jobs = [job(triangles, kind) for triangles in (500_000, 5_000_000)]
            ours(workers, jobs[:1])
            small, large = (min(sum(ours(workers, [one])) for _ in range(2)) for one in jobs)
            print(
                f"{kind}: 500,000 triangles {small:.2f} s, 5,000,000 {large:.2f} s, {large / small:.1f}x",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["memory", "scale"])
    parser.add_argument("folder", type=Path, nargs="?", default=Path("resources/samples"))
    parser.add_argument("--every", type=int, default=1, help="take each Nth file, starting with the Nth")
    options = parser.parse_args()
    jobs = mesh_jobs(options.folder.resolve(), options.every)
    with closing(MeshWorkers(Limits())) as workers, TemporaryDirectory() as scratch:
        match options.what:
            case "memory":
                memory(workers, jobs)
            case "scale":
                scale(Path(scratch))


if __name__ == "__main__":
    main()

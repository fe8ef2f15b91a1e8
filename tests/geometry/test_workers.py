import multiprocessing
import os
import pickle
import subprocess
import sys
from contextlib import closing

import numpy as np
import psutil
import pytest
from trimesh.creation import icosphere

from tests.geometry.builders import Gltf, chair, model_file, write
from tests.lakes import ROOT
from trimarf_assets.engine.lakes import STAGES
from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.workers import MeshJob, MeshWorkers, check_rendering
from trimarf_assets.settings.geometry import Cloud, Limits, Mesh, Views

SMALL = Views(set="front", size=64)

posix = pytest.mark.skipif(os.name != "posix", reason="needs a shell")


@pytest.fixture
def good(tmp_path):
    return MeshJob(model_file(write(tmp_path / "good.stl", chair().export(file_type="stl"))), 0)


def blend_read_by(script, folder, monkeypatch):
    """A job whose loader is a shell script, which can misbehave on demand."""
    write(folder / "blender", f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.setenv("TRIMARF_BLENDER", str(folder / "blender"))
    return MeshJob(model_file(write(folder / "a.blend", "BLENDER")), 0)


def outcomes(limits, *jobs):
    with closing(MeshWorkers(limits, processes=1)) as workers:
        return workers.render(jobs, Mesh(), SMALL)


def test_rows_fit_their_tables_and_bad_files_keep_their_place(tmp_path, workers, good):
    jobs = [MeshJob(model_file(write(tmp_path / "bad.glb", "")), 0), good]
    for table, (bad, rows) in (
        (STAGES["renders"].table, workers.render(jobs, Mesh(), SMALL)),
        (STAGES["point_clouds"].table, workers.sample(jobs, Mesh(), Cloud(points=512))),
    ):
        assert bad.kind == "empty"
        assert set(rows[0]) <= set(table.schema.names)


def test_the_setting_overrides_the_source_which_overrides_the_format(workers, good):
    from_source = MeshJob(good.file, 0, up="y")
    assert [rows[0]["up_axis"] for rows in workers.render([good, from_source], Mesh(), SMALL)] == ["z", "y"]
    assert workers.render([from_source], Mesh(up="-x"), SMALL)[0][0]["up_axis"] == "-x"


@posix
def test_a_hang_costs_one_object(tmp_path, monkeypatch, good):
    hung, rows = outcomes(Limits(seconds=3), blend_read_by("read forever", tmp_path, monkeypatch), good)
    assert (hung.kind, len(rows)) == ("limit", 1) and "limits.seconds" in hung.reason


@posix
def test_the_time_for_which_a_run_is_suspended_is_not_the_files(tmp_path, monkeypatch):
    """The first time, the loader stops the run for longer than the limit. The second time it crashes."""
    stop = f"kill -STOP $RUN; (sleep 4; kill -CONT $RUN) & touch {tmp_path}/again; read forever"
    job = blend_read_by(f"[ -e {tmp_path}/again ] && kill -KILL $PPID && exit; {stop}", tmp_path, monkeypatch)
    script = (
        "import os, pickle, sys; from tests.geometry.test_workers import Limits, outcomes;"
        "os.environ['RUN'] = str(os.getpid());"
        "print(outcomes(Limits(seconds=3), pickle.load(sys.stdin.buffer))[0].kind)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(job), capture_output=True, cwd=ROOT
    )
    assert done.stdout.strip() == b"crash", done


@posix
def test_a_crash_costs_one_object(tmp_path, monkeypatch, good):
    crashed, rows = outcomes(Limits(), blend_read_by("kill -KILL $PPID", tmp_path, monkeypatch), good)
    assert (crashed.kind, len(rows)) == ("crash", 1)


def test_limits_hold_under_a_memory_cap(tmp_path, good):
    def forest(copies):
        gltf = Gltf()
        places = {"attributes": {"TRANSLATION": gltf.accessor(np.zeros((copies, 3), "f4"))}}
        gltf.shape(icosphere(5), {"extensions": {"EXT_mesh_gpu_instancing": places}})
        return MeshJob(model_file(gltf.save(tmp_path / f"{copies}.glb")), 0)

    too_many, too_large, rows = outcomes(Limits(memory_gb=0.5), forest(100_000), forest(1200), good)
    assert "limits.triangles" in too_many.reason and "limits.memory_gb" in too_large.reason
    assert (too_many.kind, too_large.kind, len(rows)) == ("limit", "limit", 1)


@pytest.mark.skipif(sys.platform != "linux", reason="EGL is used on Linux")
def test_no_driver_is_a_fault_of_the_world(tmp_path, monkeypatch, good):
    assert "egl" in check_rendering()
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", str(tmp_path / "none.json"))
    with pytest.raises(TrimarfError, match="apt-get install"):
        outcomes(Limits(), good)


def test_workers_end_with_their_parent():
    code = (
        "from trimarf_assets.geometry.workers import *\n"
        "workers = MeshWorkers(Limits(), 1)\n"
        "print(workers.describe('cloud'), flush=True)\n"
        "input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        assert b"Open3D" in parent.stdout.readline()
        children = psutil.Process(parent.pid).children()
        parent.kill()
    alive = psutil.wait_procs(children, timeout=20)[1]
    assert children and all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


def test_a_child_process_that_leaves_its_workers_open_still_ends():
    """Dagster's runs and steps are such children, in which Python calls no `atexit` hook."""
    body = (
        "from trimarf_assets.geometry.workers import *; kept = MeshWorkers(Limits(), 2);"
        "kept.describe('views'); kept.describe('cloud')"
    )
    child = multiprocessing.get_context("spawn").Process(target=exec, args=(body, {}))
    child.start()
    child.join(40)
    ended = child.exitcode
    child.kill()
    assert ended == 0

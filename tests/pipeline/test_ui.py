"""`trimarf ui` around a stand-in for Dagster. `test_browser.py` has the real one."""

import os
import subprocess
import sys

import psutil
import pytest

from tests.lakes import ROOT

RUN = """
import os, pathlib, sys, time
try:
    for level in ("DEBUG", "INFO", "WARNING"):
        print(f"2027-01-04 16:53:11 +0000 - dagster - {level} - update - {os.getpid()}", flush=True)
    time.sleep(60)
except KeyboardInterrupt:
    pathlib.Path(sys.argv[1]).touch()
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_it_prints_only_warnings_and_its_runs_are_interrupted_when_it_is_terminated(tmp_path):
    run = [sys.executable, "-c", RUN, str(tmp_path / "committed")]
    dagster = [sys.executable, "-c", f"import subprocess; subprocess.run({run!r})"]
    script = (
        "from trimarf_assets import cli; real = cli.ui.dagster_dev;"
        f"cli.ui.dagster_dev = lambda port: real(port) and {dagster!r}; cli.main()"
    )
    command = [sys.executable, "-c", script, "ui", "--lake", tmp_path / "lake"]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as ui:
        said = next(line for line in ui.stderr if " - dagster - " in line)
        run = psutil.Process(int(said.split()[-1]))
        ui.terminate()
    assert "WARNING" in said and (tmp_path / "committed").exists()
    assert not run.is_running() or run.status() == psutil.STATUS_ZOMBIE

"""Dagster's UI in a real browser, with real models."""

import shutil
import subprocess
import sys
import urllib.request

import pytest
from playwright.sync_api import expect
from tenacity import retry, stop_after_delay, wait_fixed

from tests.browser import chromium
from tests.lakes import ROOT, sql
from tests.s3_server import free_ports
from trimarf_assets.shipped import RESOURCES

pytestmark = pytest.mark.browser
patiently = retry(stop=stop_after_delay(400), wait=wait_fixed(3), reraise=True)


@pytest.fixture
def ui(tmp_path):
    [port] = free_ports(1)
    command = [sys.executable, "-m", "trimarf_assets", "ui", "--lake", tmp_path / "lake", f"--port={port}"]
    with subprocess.Popen(command, cwd=ROOT) as server:
        try:
            patiently(urllib.request.urlopen)(f"http://127.0.0.1:{port}/server_info").close()
            with chromium(f"http://127.0.0.1:{port}") as page:
                yield page
                page.screenshot(path=tmp_path / "last.png")
        finally:
            server.terminate()


def test_a_folder_is_catalogued_and_its_partition_materialised_by_clicking(ui, tmp_path):
    (folder := tmp_path / "models").mkdir()
    shutil.copy(next((RESOURCES / "samples").glob("*chair*")), folder / "one.glb")
    jobs = "/locations/trimarf_assets.definitions/jobs"

    ui.goto(f"{jobs}/catalog/playground")
    config = f"ops: {{objects: {{config: {{sources: ['{folder}']}}}}}}"
    ui.locator(".CodeMirror").first.evaluate("(editor, text) => editor.CodeMirror.setValue(text)", config)
    expect(ui.get_by_text("No errors")).to_be_visible(timeout=60_000)
    ui.get_by_role("button", name="Launch Run").click()
    expect(ui.get_by_text("RUN_SUCCESS")).to_be_visible(timeout=200_000)

    ui.goto(f"{jobs}/caption")
    ui.get_by_role("button", name="Materialize all").click()
    ui.get_by_role("dialog").get_by_text("All", exact=True).click()
    ui.get_by_role("dialog").get_by_role("button", name="Launch").click()

    @patiently
    def captioned():
        assert sql(tmp_path / "lake", "FROM pending") == []

    captioned()
    [(caption,)] = sql(tmp_path / "lake", "SELECT caption FROM captions")
    assert "chair" in caption
    ui.goto("/assets/gated_captions?view=events")
    ui.get_by_text("Show Markdown").first.click()
    expect(ui.get_by_role("img", name="view").first).to_be_visible()
    expect(ui.get_by_text(caption)).to_be_visible()

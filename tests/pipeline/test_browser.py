"""Dagster's UI in a real browser."""

import shutil
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from tenacity import retry, stop_after_delay, wait_fixed

from tests.browser import chromium
from tests.lakes import ROOT, sql, trimarf
from tests.s3_server import free_ports
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.shipped import RESOURCES

pytestmark = pytest.mark.browser
patiently = retry(stop=stop_after_delay(400), wait=wait_fixed(3), reraise=True)


@contextmanager
def served(lake):
    [port] = free_ports(1)
    command = [sys.executable, "-m", "trimarf_assets", "ui", "--lake", lake, f"--port={port}"]
    with subprocess.Popen(command, cwd=ROOT) as server:
        try:
            patiently(urllib.request.urlopen)(f"http://127.0.0.1:{port}/server_info").close()
            with chromium(f"http://127.0.0.1:{port}") as page:
                yield page
                page.screenshot(path=lake.parent / "last.png")
        finally:
            server.terminate()


@pytest.fixture
def ui(tmp_path):
    with served(tmp_path / "lake") as page:
        yield page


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


def test_the_pages_name_a_bad_file_and_follow_a_change_of_settings_and_a_takedown(lake):
    with served(lake) as ui:
        ui.goto("/assets/failures")
        expect(ui.get_by_text("What went wrong, in a sentence.")).to_be_visible()
        expect(
            ui.get_by_text("broken.glb failed in trial_views as html: The file is an HTML")
        ).to_be_visible()

        Change(open_lake(lake), pairs=["gate.threshold=0.3"]).apply()  # Only the sensor can tell Dagster.

        @patiently
        def is_out_of_date():
            ui.goto("/assets/gated_captions?view=checks&checkDetail=nothing_is_pending")
            expect(ui.get_by_text("Missing or out of date: 3.").first).to_be_visible(timeout=20_000)

        is_out_of_date()
        ui.get_by_text("Execute", exact=True).click()
        ui.get_by_text("View", exact=True).click()
        expect(ui.get_by_text("RUN_SUCCESS")).to_be_visible(timeout=200_000)
        [(batch,)] = sql(lake, "SELECT DISTINCT batch FROM objects")
        ui.goto(f"/assets/gated_captions?view=partitions&partition={batch}")
        expect(ui.get_by_text("Unsynced (1)")).to_be_visible()

        trimarf("remove", "can", "--lake", lake, "--yes").succeeds()
        ui.goto("/assets/objects")
        expect(ui.get_by_text("Row count").locator("..")).to_have_text("Row count3")
        ui.goto("/assets/gated_captions")
        ui.get_by_text("Show Markdown").click()
        rows = ui.get_by_role("dialog").get_by_role("row")
        expect(rows).to_contain_text(["passed", "A green tree", "A red barrel"])
        expect(rows).to_have_count(3)

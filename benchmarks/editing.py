"""The figures in docs/editing.md: python -m benchmarks.editing edits|refit|prompts ...

Each takes a lake of the objects in held_out.csv, whose `source_id`s are that file's ids.
"""

import re
import time
from pathlib import Path

import numpy as np
import psutil
import typer
import yaml
from PIL import Image

from benchmarks.purposes import read_labels
from trimarf_assets.editing import edits as editing
from trimarf_assets.editing import gaussians, generation
from trimarf_assets.editing.fitting import FixedView
from trimarf_assets.editing.instructions import changes_in
from trimarf_assets.editing.originals import open_workshop
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.engine.tools import release_mesh_workers
from trimarf_assets.geometry.cameras import cameras
from trimarf_assets.geometry.color import as_bytes
from trimarf_assets.machine import own_process

CASES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
app = typer.Typer(add_completion=False)


@app.command()
def edits(lake: Path, out: Path) -> None:
    """Make the 20 edits, whose pictures are then to be read. Models and workers stay loaded."""
    with open_workshop(open_lake(lake)) as workshop:
        for name, instruction in CASES["edits"].items():
            started = _cpu_seconds()
            sitter = workshop.original(name)
            result = editing.repaint(sitter, changes_in(instruction), workshop.tools.orientation)
            result.save(out / f"{name}.glb", workshop)
            print(f"{name}\t{_cpu_seconds() - started:.1f} CPU s\t{' '.join(result.notes)}", flush=True)


class _Rotating:
    """A test editor that turns red to green, green to blue and blue to red, and tints what is grey."""

    def edit(self, picture: Image.Image, instruction: str) -> Image.Image:
        return Image.fromarray(as_bytes(self.changed(np.asarray(picture) / 255)))

    def changed(self, pixels: np.ndarray) -> np.ndarray:
        return pixels[..., [2, 0, 1]] * (1, 0.7, 0.4)


@app.command()
def refit(lake: Path) -> None:
    """PSNR over the object's own pixels, in three views that the editor was not given."""
    with open_workshop(open_lake(lake)) as workshop:
        for name in CASES["refit"]:
            sitter, editor = workshop.original(name), _Rotating()
            before, after = (
                gaussians.from_mesh(sitter.scene.parts),
                editing.through_editor(sitter, "", editor),
            )
            errors = []
            for camera in cameras(sitter.scene, "axis6")[::2]:
                view = FixedView(before, camera, editing.VIEW_SIZE)
                old, new = (view.draw(each.colors).reshape(-1, 3) for each in (before, after.splats))
                errors.append(
                    np.stack([old, new])[:, view.cover > 0.5] - editor.changed(old)[view.cover > 0.5]
                )
            unedited, refitted = -10 * np.log10((np.concatenate(errors, 1) ** 2).mean((1, 2)))
            print(f"{name}\t{refitted:.1f} dB, from {unedited:.1f} dB before the refit", flush=True)


@app.command()
def prompts(lake: Path) -> None:
    """How often the object that `generate` starts from has a label that fits the prompt."""
    labels = read_labels(Path(__file__).with_name("held_out.csv"))
    with open_workshop(open_lake(lake)) as workshop:
        for mapped in (False, True):
            rows = generation.nearest(workshop, list(CASES["prompts"]), mapped=mapped)
            found = {
                prompt: labels[row["source_id"]] for prompt, row in zip(CASES["prompts"], rows, strict=True)
            }
            misses = {p: label for p, label in found.items() if not re.search(CASES["prompts"][p], label)}
            print(
                f"{'Mapped' if mapped else 'Text alone'}: {len(found) - len(misses)} of {len(found)}", misses
            )


def _cpu_seconds() -> float:
    return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children(True))


if __name__ == "__main__":
    own_process()
    try:
        app()
    finally:
        release_mesh_workers()

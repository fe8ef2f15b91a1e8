"""From labelled captions and a lake's renders to an adapter, its verifier and the lens for naming."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors.torch import save_file

from trimarf_assets.agents.lens import Lens
from trimarf_assets.agents.naming import common_names
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake
from trimarf_assets.models.device import quietly
from trimarf_assets.models.loading import Encoders, local_vlm
from trimarf_assets.models.revisions import fetch
from trimarf_assets.settings.method import ADAPTER, LENS, VERIFIER, Method
from trimarf_assets.teaching import fitting
from trimarf_assets.teaching.examples import read_examples
from trimarf_assets.teaching.lessons import Course, Example, Lessons
from trimarf_assets.teaching.training import Student


def rebuild(
    lake: Lake,
    labels: Path,
    out: Path,
    epochs: int,
    start: Path | None,
    progress: Callable[[str, int, int], None],
    say: Callable[[str], None],
) -> None:
    """The model, the prompts and the sampling are the lake's, as they will be when the adapter is used."""
    settings = lake.settings()
    if settings.vlm.base_url:
        raise TrimarfError("An endpoint can't be taught. Render the objects in a lake with the default VLM.")
    examples = read_examples(labels, query.connect(lake))
    say(f"{len(examples['train']):,} objects to train on, and {len(examples['tune']):,} to tune on.")
    out.mkdir(parents=True, exist_ok=True)
    course = Course(settings.naming.turn.prompt, settings.taught.prompt, epochs, start=start)
    with quietly():
        student = Student(fetch(settings.vlm), course)
    student.learn(
        Lessons(examples["train"], course), lambda done, steps, _: progress("teaching", done, steps)
    )
    save_file(student.adapter(), adapter := out / ADAPTER.name)
    say(f"Adapter: {adapter}")
    del student

    if examples["tune"] and (lens := _lens(examples["train"], settings)):
        lens.save(out / LENS.name)
        say(f"Lens: {out / LENS.name}")
    if judged := [example for example in examples["tune"] if example.judged]:
        vlm, rows = local_vlm(settings.vlm, adapter), []
        for done, example in enumerate(judged):
            progress("verifier", done, len(judged))
            rows += fitting.judged_signals(example, settings, vlm)
        (out / VERIFIER.name).write_text(json.dumps(fitting.fit(rows), indent=2) + "\n")
        say(f"Verifier, from {len(rows):,} judged clauses: {out / VERIFIER.name}")


def _lens(examples: list[Example], settings: Method) -> Lens | None:
    """None where the vocabulary has none of their names."""
    encoder = Encoders(settings).image_text
    names, rows = common_names(encoder)
    if not (known := [example for example in examples if example.name in names]):
        return None
    looks = np.array([encoder.embed_images(list(example.views.values())).mean(0) for example in known])
    named = [names.index(example.name) for example in known]
    return fitting.fit_lens(looks, named, rows, encoder.logit_scale, settings.image_text.identity())

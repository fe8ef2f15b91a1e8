"""From a rough prompt to an object: the lake's nearest, repainted, or a new one by score distillation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from trimarf_assets.agents.subject import Row
from trimarf_assets.digest import digest
from trimarf_assets.editing import edits, mapping
from trimarf_assets.editing.editors import need_extra
from trimarf_assets.editing.instructions import wishes_in, without_color
from trimarf_assets.editing.originals import Workshop
from trimarf_assets.editing.prompts import ReadableVlm, rough_prompts
from trimarf_assets.editing.results import Result
from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.provenance import Provenance
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake
from trimarf_assets.models.loading import local_vlm
from trimarf_assets.notices import say_once
from trimarf_assets.progress import Progress
from trimarf_assets.search.index import Index
from trimarf_assets.settings.vlm import Vlm

STEPS = 500
"""Of score distillation, as in DreamGaussian."""

_VERSION = 1
_CAPTIONS = 400
"""The earliest so many, so that a growing lake trains no more."""
_USABLE = """
    SELECT object_id, captions.source_id, name, caption, position,
        metadata ->> 'made_by' IS NOT NULL AS is_made
    FROM stg_captions captions JOIN objects USING (object_id) LEFT JOIN traits USING (object_id)
    WHERE status IN ('accepted', 'review') AND NOT objects.missing
        AND is_nsfw IS NOT TRUE AND name IS NOT NULL
"""

Conditions = Callable[[Sequence[Row], Sequence[str]], mapping.Targets]
"""From the captions and the rough prompts that the mapping is trained on."""


def nearest(workshop: Workshop, prompts: Sequence[str], choice: int = 1, mapped: bool = True) -> list[Row]:
    """For each prompt, the lake's object that fits it best, or `choice`th best."""
    if not workshop.lake:
        raise TrimarfError(
            "Generating needs a lake to start from, or --model. "
            "Name yours with --lake, or make a small one with `trimarf demo`."
        )
    db = query.connect(workshop.lake)
    usable, index = db.sql(_USABLE).to_arrow_table(), Index(db)
    if choice > len(rows := index.rows_of(usable["object_id"])):
        raise TrimarfError(
            f"--choice can be {len(rows)} at most in this lake."
            if len(rows)
            else "The lake has no captioned object to start from. Add some with `trimarf run FOLDER`."
        )

    def looks(captions: Sequence[Row], rough: Sequence[str]) -> mapping.Targets:
        found = np.array([index.look_of(row["object_id"]) for row in captions])
        # What all rough prompts have in common draws them to the same few objects, so it is taken away.
        vague = workshop.tools.image_text.embed_texts(rough[:: len(rough) // 100 + 1]).mean(0)
        return mapping.Targets(found, found.mean(0), -vague)

    prompts = [without_color(prompt) for prompt in prompts]
    vectors = workshop.tools.image_text.embed_texts(prompts)
    if mapped:
        # While a lake is redone under other settings, some captioned objects have no look.
        captions = _earliest(query.choose(db, index.ids))
        vectors = vectors + _pulls(
            workshop, prompts, captions, workshop.settings.image_text.identity(), looks
        )
    best = rows[np.argsort(-index.cosines(vectors)[:, rows], kind="stable")[:, choice - 1]]
    return [usable.slice(usable["object_id"].index(index.ids[row]).as_py(), 1).to_pylist()[0] for row in best]


def from_nearest(workshop: Workshop, prompt: str, choice: int) -> Result:
    [start] = nearest(workshop, [prompt], choice)
    result = edits.repaint(
        workshop.original(start["object_id"]), wishes_in(prompt), workshop.tools.orientation
    )
    told = f"This is no new shape. It is the lake's nearest object, {start['source_id']}: {start['caption']}"
    made_by = Path(workshop.settings.image_text.model).name
    return replace(result, notes=[told, *result.notes]).stating(instruction=prompt, made_by=made_by)


def distilled(
    workshop: Workshop, prompt: str, model: str, steps: int, seed: int, progress: Progress
) -> Result:
    need_extra("Stable Diffusion")
    from trimarf_assets.editing.diffusion import StableDiffusion

    generator = StableDiffusion(model)
    condition, empty = generator.conditions([prompt, ""])
    notes = ["There is no lake to train the mapping on, so the prompt was used as it is."]
    if workshop.lake:

        def described(captions: Sequence[Row], rough: Sequence[str]) -> mapping.Targets:
            return mapping.Targets(
                generator.conditions([row["caption"] for row in captions]), empty, 0 * empty
            )

        captions = _earliest(query.choose(query.connect(workshop.lake), None))
        # The empty condition tells one text encoder from another, whatever their names.
        [pull] = _pulls(workshop, [prompt], captions, empty.round(2).tolist(), described)
        condition, notes = condition + pull, []
    splats = generator.distil(condition, empty, steps, seed, progress)
    return Result(None, Provenance(instruction=prompt, made_by=Path(model).name), splats=splats, notes=notes)


def _earliest(db: query.Connection) -> list[Row]:
    """Of the `chosen` objects, the captions that a mapping is trained on."""
    own = f"({_USABLE}) SEMI JOIN chosen USING (object_id) WHERE NOT is_made"
    return query.rows(db, f"FROM {own} ORDER BY position LIMIT {_CAPTIONS}")


def _pulls(
    workshop: Workshop,
    prompts: Sequence[str],
    captions: Sequence[Row],
    generator: object,
    conditions: Conditions,
) -> np.ndarray:
    """What the mapping adds to each prompt's condition. It is trained on first use."""
    lake = cast(Lake, workshop.lake)
    if len(captions) < 2:
        return np.zeros((len(prompts), 1))
    # An endpoint does not give its hidden states.
    settings = Vlm() if workshop.settings.vlm.base_url else workshop.settings.vlm
    vlm = cast(ReadableVlm, local_vlm(settings))
    # A takedown empties this folder.
    path = (
        lake.path
        / "derived"
        / "mappings"
        / f"{digest([_VERSION, settings.identity(), generator, captions])}.npz"
    )
    if not path.exists():
        say_once(f"Training the mapping on {len(captions)} captions. It is kept until they change.")
        rough = rough_prompts(captions, vlm)
        mapping.train(rough, conditions(captions, [text for text, _ in rough]), vlm).save(path)
    return mapping.Mapping.load(path)(prompts, vlm)

"""The two ways to edit an object: with the image-text encoder alone, or through an image editor."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from trimarf_assets.agents.colors import COLOR_WORDS
from trimarf_assets.editing import gaussians
from trimarf_assets.editing.editors import ImageEditor
from trimarf_assets.editing.instructions import Change
from trimarf_assets.editing.locating import Locator
from trimarf_assets.editing.originals import Sitter
from trimarf_assets.editing.part_names import is_known
from trimarf_assets.editing.repainting import repainted
from trimarf_assets.editing.results import Result
from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.cameras import cameras
from trimarf_assets.geometry.color import as_bytes
from trimarf_assets.models.encoders import ImageTextEncoder
from trimarf_assets.progress import Progress, unwatched

VIEWS, VIEW_SIZE = "oblique8", 512
"""Those that an editor is given."""
RESHAPING_STEPS = 400
_RESHAPING_SIZE, _RESHAPING_GAUSSIANS = 256, 30_000


def repaint(sitter: Sitter, changes: Sequence[Change], encoder: ImageTextEncoder, choice: int = 1) -> Result:
    """`choice` 2 takes each part's second likeliest place, and so on."""
    locator, notes = Locator(sitter, encoder), []
    # Each piece remembers which elements of which part it is, as the locator knows only those.
    pieces = [(part, part, np.arange(len(part.indices))) for part in sitter.scene.parts]
    for change in sorted(changes, key=lambda change: change.part is not None):
        name, only = _name_and_color(change.part)
        found = locator.find(name, choice) if name else None
        before, pieces, is_done = pieces, [], False
        for piece, part, elements in before:
            chosen = np.ones(len(elements), bool)
            if found:
                chosen = (
                    found.elements[part][elements] if part in found.elements else ~chosen
                ) ^ change.inverted
            # A new colour starts from the original, and not from what an earlier clause made of it.
            old = part.keep(elements[chosen]) if change.finish.color and not only else piece.keep(chosen)
            if chosen.any() and (new := repainted(old, change.finish, only)):
                pieces.append((new, part, elements[chosen]))
                piece, elements, is_done = piece.keep(~chosen), elements[~chosen], True
            if len(elements):
                pieces.append((piece, part, elements))
        if not is_done:
            raise TrimarfError(f'Nothing of the object fits "the {change.part}".')
        what = f"the {change.part}" if found or only else "the whole object"
        where = f" ({found.share:.0%} of what is seen)" if found else ""
        notes.append(f"Made {'all but ' * change.inverted}{what}{where} {change.words}.")
    return Result(sitter, sitter.provenance, [piece for piece, *_ in pieces], notes=notes)


def _name_and_color(part: str | None) -> tuple[str | None, str | None]:
    """ "The red cushion" is what is red of the cushions, and "the red stripes" all that is red."""
    words = (part or "").split()
    if (color := next((word for word in words if word in COLOR_WORDS), None)) is None:
        return part, None
    noun = words[words.index(color) + 1 :]
    return " ".join(noun) if noun and is_known(noun[-1]) else None, COLOR_WORDS[color]


def through_editor(
    sitter: Sitter, instruction: str, editor: ImageEditor, reshape: int = 0, progress: Progress = unwatched
) -> Result:
    """As in Uni3D-LLM. With `reshape` steps the Gaussians may also move, grow and fade."""
    from trimarf_assets.editing.fitting import FixedView, refit_colors, refit_shapes

    before = gaussians.from_mesh(sitter.scene.parts, _RESHAPING_GAUSSIANS if reshape else gaussians.COUNT)
    taken = []
    for number, camera in enumerate(every := cameras(sitter.scene, VIEWS), 1):
        view = FixedView(before, camera, VIEW_SIZE)
        if picture := editor.edit(Image.fromarray(as_bytes(view.draw(before.colors))), instruction):
            taken.append((camera, view, picture))
        progress("Editing views", number, len(every))
    if len(taken) < len(every) / 2:
        raise TrimarfError(f"The editor declined {len(every) - len(taken)} of {len(every)} views.")
    shots, views, edited = zip(*taken, strict=True)

    def targets(size: int) -> list[np.ndarray]:
        return [np.asarray(each.convert("RGB").resize((size, size)), np.float32) / 255 for each in edited]

    after = refit_colors(before, views, targets(VIEW_SIZE))
    notes = [f"Fitted {len(after.colors):,} Gaussians to {len(edited)} edited views."]
    result = Result(sitter, sitter.provenance, notes=notes)
    if reshape:
        return replace(result, splats=refit_shapes(after, shots, targets(_RESHAPING_SIZE), reshape, progress))
    return replace(result, parts=gaussians.onto_mesh(sitter.scene.parts, before, after), splats=after)

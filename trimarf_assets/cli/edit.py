"""`trimarf edit` and `trimarf generate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trimarf_assets.cli.options import LakeOption, ProfileOption
from trimarf_assets.cli.output import inert, say
from trimarf_assets.errors import TrimarfError

if TYPE_CHECKING:
    from trimarf_assets.editing.originals import Workshop
    from trimarf_assets.editing.results import Result

Out = Annotated[Path, typer.Option(metavar="FILE", help="A .glb for a mesh, or a .ply for Gaussian splats.")]
Pairs = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting, for this command only.")
]
Steps = Annotated[int | None, typer.Option(min=1, metavar="N", help="Of the fit in which Gaussians move.")]


def edit(
    subject: Annotated[
        str, typer.Argument(metavar="FILE|OBJECT_ID", help="A model file, or an object_id or source_id.")
    ],
    instruction: Annotated[str, typer.Argument(metavar="INSTRUCTION", help='Such as "make the seat red".')],
    out: Out,
    choice: Annotated[
        int, typer.Option(min=1, metavar="N", help="Take the Nth likeliest place for the part.")
    ] = 1,
    editor: Annotated[
        str | None, typer.Option(metavar="MODEL", help="An image editor, such as timbrooks/instruct-pix2pix.")
    ] = None,
    editor_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The OpenAI-compatible endpoint that serves it.")
    ] = None,
    editor_key_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="The environment variable with that endpoint's key.")
    ] = None,
    editor_price: Annotated[
        float | None, typer.Option(min=0, metavar="USD", help="Of one edited picture.")
    ] = None,
    reshape: Annotated[bool, typer.Option("--reshape", help="Let the editor change the shape too.")] = False,
    steps: Steps = None,
    license_: Annotated[
        str | None, typer.Option("--license", metavar="TEXT", help="The original's, if the lake lacks it.")
    ] = None,
    credit: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The original's maker, likewise.")
    ] = None,
    lake: LakeOption = "lake",
    profile: ProfileOption = None,
    pairs: Pairs = None,
) -> None:
    """Change an object's colours or materials, or with an image editor anything. A file needs no lake."""
    from trimarf_assets.cli.progress import Bars, waiting
    from trimarf_assets.editing import edits, instructions, results
    from trimarf_assets.editing.editors import EditorChoice, need_extra
    from trimarf_assets.editing.originals import open_workshop
    from trimarf_assets.engine.lakes import open_lake

    instruction = instructions.checked(instruction)
    _need("--editor", editor, reshape=reshape, editor_url=editor_url)
    _need("--editor-url", editor_url, editor_key_env=editor_key_env, editor_price=editor_price)
    _need("--reshape", reshape, steps=steps)
    if editor and choice > 1:
        raise TrimarfError("--choice does not go with --editor, which finds the part itself.")
    if reshape:
        need_extra("--reshape")
    changes = [] if editor else instructions.changes_in(instruction)
    license_, credit = (instructions.checked(text) if text else None for text in (license_, credit))
    out = results.destination(out)
    with open_workshop(open_lake(lake), profile or (), pairs or ()) as workshop:
        with waiting("Looking"):
            sitter = workshop.original(subject)
        if editor:
            chosen = EditorChoice(editor, editor_url, editor_key_env, editor_price)
            loaded = chosen.load(workshop.settings.vlm, workshop.replies)
            with Bars() as bars:
                moves = (steps or edits.RESHAPING_STEPS) if reshape else 0
                result = edits.through_editor(sitter, instruction, loaded, moves, bars)
        else:
            with waiting("Finding the part"):
                result = edits.repaint(sitter, changes, workshop.tools.orientation, choice)
        made_by = Path(editor or workshop.settings.orientation_encoder.model).name
        result = result.stating(instruction=instruction, made_by=made_by, license=license_, credit=credit)
        _deliver(result, out, workshop)
    if any(change.part for change in changes):
        say(f"Look at the picture. If the wrong place changed, try --choice {choice + 1}.")


def generate(
    prompt: Annotated[str, typer.Argument(metavar="PROMPT", help='Such as "something red to sit on".')],
    out: Out,
    choice: Annotated[
        int,
        typer.Option(
            min=1, metavar="N", help="Start from the Nth nearest object, or with --model the Nth seed."
        ),
    ] = 1,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A Stable Diffusion 1 or 2 checkpoint, to make a new shape."),
    ] = None,
    steps: Steps = None,
    lake: LakeOption = "lake",
    pairs: Pairs = None,
) -> None:
    """Make an object from a rough description: from the lake's nearest, or anew with Stable Diffusion."""
    from trimarf_assets.cli.progress import Bars
    from trimarf_assets.editing import generation, instructions, results
    from trimarf_assets.editing.originals import open_workshop
    from trimarf_assets.engine.lakes import open_lake

    prompt = instructions.checked(prompt)
    _need("--model", model, steps=steps)
    out = results.destination(out)
    with open_workshop(open_lake(lake), (), pairs or ()) as workshop:
        with Bars() as bars:
            if model:
                result = generation.distilled(
                    workshop, prompt, model, steps or generation.STEPS, choice, bars
                )
            else:
                result = generation.from_nearest(workshop, prompt, choice)
        _deliver(result, out, workshop)


def _need(option: str, value: object, **dependants: object) -> None:
    """Refuses those that would be ignored without the option."""
    for name, given in dependants.items():
        if given and not value:
            raise TrimarfError(f"--{name.replace('_', '-')} needs {option}.")


def _deliver(result: "Result", out: Path, workshop: "Workshop") -> None:
    from trimarf_assets.editing.results import picture_for

    result.save(out, workshop)
    for note in result.notes:
        say(note)
    if original := result.original:
        if original.scene.rigged or original.scene.animated:
            say("The result is still: it has neither the original's skeleton nor its animations.")
        if original.scene.left_out:
            say(f"As in the views, these are left out: {', '.join(original.scene.left_out)}.")
        say(result.provenance.notice or "The original's licence is not known, so the result states none.")
    print(inert(f"{out}\n{picture_for(out)}"))

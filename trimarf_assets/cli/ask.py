"""`trimarf ask`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from trimarf_assets.cli.options import LakeOption, ProfileOption, SetOption
from trimarf_assets.cli.output import inert, say
from trimarf_assets.errors import TrimarfError


def ask(
    subject: Annotated[
        str, typer.Argument(metavar="FILE|OBJECT_ID", help="A model file, or an object_id or source_id.")
    ],
    question: Annotated[str, typer.Argument(metavar="QUESTION")],
    lake: LakeOption = "lake",
    profile: ProfileOption = None,
    pairs: SetOption = None,
    points: Annotated[bool, typer.Option(help="Use the lake's adapter, if it has one.")] = True,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to put the PNG of what was found in a scene.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole answer as JSON.")] = False,
) -> None:
    """Answer a question about an object or a scene. A file needs no lake, and no settings are saved."""
    from trimarf_assets.ask.asking import Asker
    from trimarf_assets.cli.progress import waiting
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.perception import adapters

    opened = open_lake(lake)
    asker = Asker(opened, profile or (), pairs or (), use_adapter=points)
    with waiting("Looking"):
        if Path(subject).exists():
            answer = asker.ask_file(Path(subject), question)
        elif opened.settings_if_any():
            answer = asker.ask(subject, question)
        else:
            raise TrimarfError(f"There is no file named {subject}, and no lake at {opened} to look in.")
    written = _save(answer.picture, picture) if answer.picture else None
    if as_json:
        whole = {
            "text": answer.text,
            "used_points": answer.used_points,
            "box": answer.box,
            "picture": written,
        }
        print(json.dumps(whole, ensure_ascii=False))
        return
    print(inert(answer.text))
    if answer.box:
        print(f"Box: {' '.join(f'{value:.6g}' for value in answer.box)}\nPicture: {inert(written or '')}")
    if answer.used_points:
        say("Answered with the point cloud, by the lake's adapter.")
    elif points and not adapters.has_extra() and adapters.latest(opened):
        say("The lake has an adapter for point clouds, which needs: uv sync --extra perception")


def _save(png: bytes, path: Path | None) -> str:
    from tempfile import NamedTemporaryFile

    with (
        path.open("wb")
        if path
        else NamedTemporaryFile(prefix="trimarf-", suffix=".png", delete=False) as file
    ):
        file.write(png)
    return str(file.name)

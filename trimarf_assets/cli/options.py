"""The options that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


LakeOption = Annotated[
    str,
    typer.Option("--lake", metavar="PATH", envvar="TRIMARF_LAKE", help="A folder, or s3://bucket/prefix."),
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the rows.")]
ProfileOption = Annotated[
    list[str] | None,
    typer.Option(
        "--profile",
        metavar="NAME|FILE",
        help="A recipe (default, paper, ...), ready settings (gpu, vllm, ...) or a YAML file. Repeatable.",
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="One setting, which the lake remembers. Repeatable."),
]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Go ahead even if the VLM must redo its work.")]

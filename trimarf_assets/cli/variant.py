"""`trimarf variant`: trying settings on a sample, without touching the lake's captions."""

from typing import TYPE_CHECKING, Annotated

import typer

from trimarf_assets.cli.consent import confirm
from trimarf_assets.cli.options import LakeOption, ProfileOption, SetOption, YesOption
from trimarf_assets.cli.output import inert, print_rows, say
from trimarf_assets.cli.reports import run_and_report, tallied

if TYPE_CHECKING:
    from trimarf_assets.lake.store import Lake

app = typer.Typer(
    name="variant", help="Try settings on a sample; compare, then adopt or drop.", no_args_is_help=True
)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The variant's name.")]


@app.command("try")
def try_(
    name: Name,
    lake: LakeOption = "lake",
    profile: ProfileOption = None,
    pairs: SetOption = None,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Objects to caption: 20, or as many as last time.")
    ] = None,
    yes: YesOption = False,
) -> None:
    """Caption a sample under other settings, reusing every stored row that they leave unchanged."""
    from trimarf_assets.engine.configure import Change
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.engine.variants import draw_sample, set_ratings_aside, variant_place
    from trimarf_assets.orchestration.update import Update

    opened = open_lake(lake)
    variant = variant_place(opened, name)
    change = Change(variant, profile or (), pairs or (), base=variant.settings_if_any() or opened.settings())
    confirm(change, yes)
    set_ratings_aside(variant, change.settings)
    change.apply()
    draw_sample(variant, sample)
    run_and_report(Update.until(Change(variant), None))
    say(f"Next: `trimarf variant compare {name}`, then `adopt` or `drop`.")


@app.command()
def compare(
    name: Name,
    lake: LakeOption = "lake",
    labels: Annotated[str | None, typer.Option(metavar="PATH", help="Labels, as for `evaluate`.")] = None,
) -> None:
    """Print a variant's captions, quality and cost beside the lake's."""
    from trimarf_assets.cli.evaluate import print_scores
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.engine.variants import open_variant
    from trimarf_assets.evaluation.labels import read_labels
    from trimarf_assets.evaluation.scoring import score
    from trimarf_assets.lake import query
    from trimarf_assets.sources.spec import existing_path

    opened = open_lake(lake)
    variant = open_variant(opened, name)
    known = read_labels(existing_path(labels), query.connect(opened)) if labels else None
    results = score({"lake": opened, name: variant}, known)
    ours, theirs = (scores.objects for scores in results.values())
    pairs = zip(ours["source_id"], ours["caption"], theirs["caption"], strict=True)
    changed = [row for row in pairs if row[1] != row[2]]
    print(inert(f"{name} changes: {_changes(opened, variant)}"))
    print(f"{len(changed):,} of {len(ours):,} captions differ.\n")
    if changed:
        print_rows(("source_id", "lake", name), changed)
        print()
    print_scores(results)


@app.command()
def adopt(name: Name, lake: LakeOption = "lake", yes: YesOption = False) -> None:
    """Give the lake a variant's settings. The next `trimarf run` reuses the variant's work."""
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.engine.variants import adoption, open_variant

    change = adoption(open_variant(open_lake(lake), name))
    confirm(change, yes)
    change.apply()
    say("`trimarf run` brings the captions up to date." if change.keys else "No setting has changed.")


@app.command()
def drop(name: Name, lake: LakeOption = "lake") -> None:
    """Delete a variant."""
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.engine.variants import drop_variant, open_variant

    drop_variant(open_variant(open_lake(lake), name))


@app.command("list")
def list_(lake: LakeOption = "lake") -> None:
    """List the lake's variants."""
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.engine.status import about, tally

    opened = open_lake(lake)
    opened.settings()
    rows = [
        (name, tallied(tally(about(v, None))), _changes(opened, v)) for name, v in opened.variants().items()
    ]
    print_rows(("variant", "holds", "changes"), rows)


def _changes(lake: "Lake", variant: "Lake") -> str:
    from trimarf_assets.engine.configure import Change
    from trimarf_assets.engine.variants import proposal

    return ", ".join(Change(lake, base=proposal(variant)).keys) or "nothing"

"""`trimarf train`, and the end of `trimarf run --until` for the assets that follow the captions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from trimarf_assets.cli.options import Format, FormatOption, LakeOption, SetOption, YesOption
from trimarf_assets.cli.output import duration, print_rows, say
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.perception_tables import ADAPTERS, DESCRIPTIONS, INSTRUCTIONS, PERCEPTION_TABLES

if TYPE_CHECKING:
    import pyarrow as pa

    from trimarf_assets.lake.store import Lake
    from trimarf_assets.settings import Settings


def train(
    lake: LakeOption = "lake",
    pairs: SetOption = None,
    yes: YesOption = False,
    evaluate: Annotated[
        bool, typer.Option("--evaluate", help="Then measure it on the objects that it never saw.")
    ] = False,
    form: FormatOption = Format.table,
) -> None:
    """Train the adapter that lets `ask` read point clouds. An interrupted training goes on."""
    from trimarf_assets.cli.progress import Bars
    from trimarf_assets.cli.update import confirm
    from trimarf_assets.lake.store import Lake
    from trimarf_assets.orchestration.configure import Change
    from trimarf_assets.perception import adapters

    opened = Lake(lake)
    opened.settings()
    change = Change(opened, (), pairs or ())
    adapters.check_trainable(change.settings)
    confirm(change, yes)
    change.apply()
    materialise(opened, [INSTRUCTIONS.name, ADAPTERS.name])
    if evaluate:
        from trimarf_assets.evaluation.adapter import evaluate_adapter

        with Bars() as bars:
            figures = evaluate_adapter(opened, bars)
        rows = [(*key, each.value, each.low, each.high, each.objects) for key, each in figures.items()]
        print_rows(("metric", "given", "value", "low", "high", "cases"), rows, form)


def following_until(asset: str | None, settings: "Settings", is_partial: bool) -> list[str]:
    """The assets after the captions that `--until` asks for. What can't be done is refused beforehand."""
    names = list(PERCEPTION_TABLES)
    if asset not in names:
        return []
    if is_partial:
        raise TrimarfError(f"--until {asset} goes with neither --shard nor --dry-run.")
    if asset == ADAPTERS.name:
        from trimarf_assets.perception.adapters import check_trainable

        check_trainable(settings)
    return names[: names.index(asset) + 1]


def materialise(lake: "Lake", assets: Sequence[str], chosen: "pa.ChunkedArray | None" = None) -> None:
    """`chosen` keeps `descriptions` to those objects."""
    from trimarf_assets.cli.launcher import Launcher
    from trimarf_assets.cli.progress import Bars
    from trimarf_assets.cli.status import spending
    from trimarf_assets.lake import query
    from trimarf_assets.lake.store import among
    from trimarf_assets.perception import adapters
    from trimarf_assets.perception.description_runner import undescribed

    with Bars() as bars, Launcher(lake, bars, None, keeps_history=True) as launcher:
        if DESCRIPTIONS.name in assets:
            sql = "SELECT DISTINCT batch FROM objects SEMI JOIN chosen USING (object_id) ORDER BY 1"
            batches = [
                batch for (batch,) in query.choose(query.connect(lake), chosen).execute(sql).fetchall()
            ]
            for number, batch in enumerate(batches, start=1):
                ids = set(undescribed(query.connect(lake, [batch]), lake.settings())["object_id"])
                if ids := ids if chosen is None else ids.intersection(chosen.to_pylist()):
                    bars.partition(batch, number, len(batches))
                    launcher.caption(batch, [DESCRIPTIONS.name], sorted(ids), job="describe")
        if whole := [name for name in assets if name != DESCRIPTIONS.name]:
            launcher.train(whole)
    db = query.connect(lake)
    if DESCRIPTIONS.name in assets:
        sql = "SELECT count(description), count(*) FILTER (passed), count(error) FROM raw.descriptions"
        say(
            "{:,} descriptions, of which {:,} passed the gate; {:,} failed.".format(
                *db.execute(sql).fetchall()[0]
            )
        )
        if sent := spending(db, among("run_id", launcher.run_ids)):
            say(f"Sent to the endpoint: {sent}.")
    if INSTRUCTIONS.name in assets:
        say(f"{query.count(db, INSTRUCTIONS.name):,} instructions.")
    if ADAPTERS.name in assets and (row := adapters.latest(lake)):
        where = adapters.weights(lake, row["adapter_id"]).uri
        say(f"Trained on {row['objects']:,} objects in {duration(row['seconds'])}: {where}")

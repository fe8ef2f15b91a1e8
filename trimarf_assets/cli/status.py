"""`trimarf status` and `trimarf settings`."""

from trimarf_assets.cli.options import Format, FormatOption, LakeOption
from trimarf_assets.cli.output import duration, inert, print_rows
from trimarf_assets.cli.reports import sent, tallied


def status(lake: LakeOption = "lake") -> None:
    """Say how far the lake has got, how fast, at what cost, and what failed."""
    from trimarf_assets.engine.budget import HOW_TO_RAISE
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.engine.status import FailureCount, StageCount, status_of

    opened = open_lake(lake)
    found, vlm = status_of(opened), opened.settings().vlm
    print(inert(f"{opened}: {tallied(found.tally)}"))
    print(f"Partitions: {found.finished:,} of {found.partitions:,} finished")
    if found.objects_an_hour:
        goes_on = found.finished < found.partitions and not found.unpaid
        left = f"; {duration(found.seconds_left)} left" if goes_on else ""
        print(f"Rate: {found.objects_an_hour:,.0f} objects an hour{left}")
    print(inert(f"VLM: {vlm.model} {f'at {vlm.base_url}' if vlm.base_url else 'on this machine'}"))
    if found.spending:
        budget = "" if vlm.budget is None else f" of a ${vlm.budget:g} budget"
        print(f"Sent: {sent(found.spending)}{budget}")
    if found.unpaid:
        print(
            f"Stopped: {found.unpaid:,} objects wait, as the budget can't cover another request. "
            + HOW_TO_RAISE
        )
    if old := max(stage.old for stage in found.stages):
        print(
            f"Old: {old:,} objects have rows of an earlier release's recipe, which count as done. "
            "`trimarf run --redo all` makes them again, and `--redo STAGE` one stage's."
        )
    print()
    shown = slice(None if old else -1)
    print_rows(StageCount._fields[shown], (list(stage)[shown] for stage in found.stages))
    if found.failures:
        print()
        print_rows(FailureCount._fields, found.failures)


def settings(lake: LakeOption = "lake", form: FormatOption = Format.table) -> None:
    """List the lake's settings, or the defaults where there is no lake yet."""
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.settings.changes import brief, change, flatten, meaning

    values = flatten((open_lake(lake).settings_if_any() or change(None)).model_dump(mode="json"))
    shown = brief if form is Format.table else lambda value: value
    print_rows(
        ("key", "value", "meaning"), ((key, shown(v), meaning(key)) for key, v in values.items()), form
    )

"""The words for a run's estimate and its summary."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from trimarf_assets.cli.output import duration, say
from trimarf_assets.errors import TrimarfError

if TYPE_CHECKING:
    from trimarf_assets.engine.estimate import Estimate
    from trimarf_assets.engine.status import Spending, Tally
    from trimarf_assets.orchestration.update import Update
    from trimarf_assets.settings import Settings


def run_and_report(update: "Update", retried: Sequence[str] = ()) -> None:
    from trimarf_assets.cli.progress import Bars

    try:
        with Bars() as bars:
            summary = update.run(bars, retried, bars.partition)
    except KeyboardInterrupt:
        say(
            "Stopped. The work so far is kept, and the same command finishes it. "
            "An object is in `captions` only once it has been through every stage."
        )
        raise
    if summary.did_work:
        for source_id, reason in summary.failures.items():
            say(f"Failed: {source_id}: {reason}")
        took = f"Took {duration(summary.seconds)}"
    else:
        took = "Saved the settings" if update.change.keys else "Nothing to do"
    say(f"{took}. {tallied(summary)} in {summary.lake}")
    if summary.spending:
        say(f"Sent to the endpoint: {sent(summary.spending)}.")
    if summary.failed == summary.objects > 0:
        raise TrimarfError("No object could be captioned. `trimarf status` groups the reasons.")
    if update.postponed:
        raise update.postponed
    _report_extras(update)


def _report_extras(update: "Update") -> None:
    """On the assets that are made on request."""
    from trimarf_assets.engine.lakes import STAGES
    from trimarf_assets.engine.status import made_so_far
    from trimarf_assets.lake.perception_tables import ADAPTERS

    lake = update.change.lake
    for name in (name for name in update.assets if name not in (*STAGES, ADAPTERS.name)):
        made, failed = made_so_far(lake, name)
        say(f"{made:,} {name}" + (f"; {failed:,} failed." if failed else "."))
    if ADAPTERS.name in update.assets:
        from trimarf_assets.perception import adapters

        if row := adapters.latest(lake):
            where = adapters.weights(lake, row["adapter_id"]).uri
            say(f"Trained on {row['objects']:,} objects in {duration(row['seconds'])}: {where}")


def tallied(tally: "Tally") -> str:
    counts = {
        "accepted": tally.accepted,
        "for review": tally.review,
        "filtered": tally.filtered,
        "failed": tally.failed,
        "pending": tally.pending,
    }
    parts = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if count)
    return f"{tally.objects:,} object{'' if tally.objects == 1 else 's'}" + (f" ({parts})" if parts else "")


def sent(spending: "Spending") -> str:
    requests, images, tokens, cost = spending
    price = "price unknown" if cost is None else f"${cost:.4f}"
    return f"{requests:,} requests, {images:,} images, {tokens:,} tokens, {price}"


def estimated(estimate: "Estimate", settings: "Settings") -> str:
    plan = estimate.plan
    pace = (
        "at this lake's pace so far"
        if estimate.is_timed
        else "a rough guess until the lake has captioned a few"
    )
    if settings.recipe == "structured":
        requests, server = f"{plan.requests} request (one more if the reply is unusable)", ""
    else:
        requests, server = (
            f"{plan.requests} requests",
            ", on a server with n" if settings.vlm.base_url else "",
        )
    apart = f", and at most {estimate.for_fields:,} for fields alone" if estimate.for_fields else ""
    return (
        f"Objects: {estimate.found:,} found, {estimate.to_do:,} to do, "
        f"{estimate.for_the_vlm:,} for the VLM{apart}\n"
        f"VLM, an object: at most {requests}, {plan.images} images, "
        f"{plan.input_tokens:,} tokens in and {plan.output_tokens:,} out{server} "
        "(the paper: 30 images, 25,000 tokens)\n"
        f"Time: about {duration(estimate.seconds)}, {pace}\n"
        f"Cost: {_cost(estimate, settings)}"
    )


def _cost(estimate: "Estimate", settings: "Settings") -> str:
    vlm = settings.vlm
    if not vlm.base_url:
        return "nothing, as the VLM runs on this machine"
    budget = "" if vlm.budget is None else f"; the budget is ${vlm.budget:g}"
    if estimate.spent:
        budget += f"{', of which' if budget else ';'} ${estimate.spent:,.4f} is already spent"
    if estimate.cost is None:
        return f"unknown until vlm.input_price and vlm.output_price are set{budget}"
    if estimate.is_billed:
        return f"about ${estimate.cost:,.4f}, at this lake's cost so far{budget}"
    if settings.recipe == "structured":
        return f"about ${estimate.cost:,.4f}{budget}"
    times = settings.dialogue.samples
    return f"about ${estimate.cost:,.4f}, or up to {times} times that on a server without n{budget}"

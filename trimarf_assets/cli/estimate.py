"""What `trimarf run --dry-run` prints: the work that is left, and its likely time and cost."""

from collections.abc import Sequence
from dataclasses import dataclass

from trimarf_assets.agents.planning import Plan, planned_chats
from trimarf_assets.cli.output import duration, inert
from trimarf_assets.geometry.cameras import VIEW_SETS
from trimarf_assets.lake import query
from trimarf_assets.lake.query import CURRENT
from trimarf_assets.models.endpoint_replies import price
from trimarf_assets.orchestration.configure import Change
from trimarf_assets.settings import Settings
from trimarf_assets.sources.catalog import Difference

VLM_STAGE = "candidate_captions"
# Until the lake has timed a stage: round figures for the default models on two cores.
_STAGE_SECONDS = 0.2
_LOCAL_IMAGE_SECONDS = 0.7
_LOCAL_TOKEN_SECONDS = 0.01
_REQUEST_SECONDS = 3.0


@dataclass(frozen=True)
class _SoFar:
    """An object's mean time and cost in one stage, over the rows that these settings made."""

    seconds: float | None = None
    cost: float | None = None


def print_estimate(change: Change, surveyed: Difference, stages: Sequence[str]) -> None:
    settings = change.settings
    todo, so_far = _left_and_done(surveyed, stages)
    plan = planned_chats(settings, len(VIEW_SETS[settings.views.set]))
    guesses = dict.fromkeys(stages, _STAGE_SECONDS) | {VLM_STAGE: _vlm_seconds(settings, plan)}
    seconds = sum(count * (so_far[stage].seconds or guesses[stage]) for stage, count in todo.items())
    is_timed = all(so_far[stage].seconds for stage, count in todo.items() if count)
    asked = todo.get(VLM_STAGE, 0)
    lines = [
        f"Objects: {surveyed.survey.size:,} found, {max(todo.values(), default=0):,} to do, "
        f"{asked:,} for the VLM",
        f"VLM, an object: at most {plan.requests} requests, {plan.images} images, "
        f"{plan.input_tokens:,} tokens in and {plan.output_tokens:,} out, on a server with n "
        "(the paper: 30 images, 25,000 tokens)",
        f"Time: about {duration(seconds)}, "
        + ("at this lake's pace so far" if is_timed else "a rough guess until the lake has captioned a few"),
        f"Cost: {_cost(settings, plan, asked, so_far.get(VLM_STAGE, _SoFar()))}",
    ]
    print(inert("\n".join([*lines, change.warning] if change.redone else lines)))


def _left_and_done(surveyed: Difference, stages: Sequence[str]) -> tuple[dict[str, int], dict[str, _SoFar]]:
    so_far, db = dict.fromkeys(stages, _SoFar()), surveyed.survey.db
    listed = "(SELECT object_id, content_hash FROM listed WHERE seen AND error IS NULL)"
    fresh = query.count(db, f"{listed} ANTI JOIN objects USING (object_id, content_hash)")
    unchanged = f"(FROM {listed} SEMI JOIN objects USING (object_id, content_hash))"
    sql = f"SELECT stage, count(*) FROM pending SEMI JOIN {unchanged} USING (object_id) GROUP BY ALL"
    pending = dict(db.execute(sql).fetchall())
    for stage, seconds in db.execute(
        f"SELECT stage, sum(seconds) / count(DISTINCT object_id) FROM stg_stage_rows {CURRENT} GROUP BY ALL"
    ).fetchall():
        so_far[stage] = _SoFar(seconds)
    [(cost,)] = db.execute(
        f"SELECT sum(cost) / count(DISTINCT object_id) FROM {VLM_STAGE} {CURRENT}"
    ).fetchall()
    so_far[VLM_STAGE] = _SoFar(so_far.get(VLM_STAGE, _SoFar()).seconds, cost)
    return {stage: fresh + pending.get(stage, 0) for stage in stages}, so_far


def _vlm_seconds(settings: Settings, plan: Plan) -> float:
    vlm = settings.vlm
    if not vlm.base_url:
        return plan.images * _LOCAL_IMAGE_SECONDS + plan.output_tokens * _LOCAL_TOKEN_SECONDS
    interval = 60 / vlm.requests_per_minute if vlm.requests_per_minute else 0
    return plan.requests * max(_REQUEST_SECONDS / vlm.concurrency, interval)


def _cost(settings: Settings, plan: Plan, objects: int, so_far: _SoFar) -> str:
    vlm = settings.vlm
    if not vlm.base_url:
        return "nothing, as the VLM runs on this machine"
    budget = "" if vlm.budget is None else f"; the budget is ${vlm.budget:g}"
    if so_far.cost:
        return f"about ${objects * so_far.cost:,.4f}, at this lake's cost so far{budget}"
    if (each := price(vlm, plan.input_tokens, plan.output_tokens)) is None:
        return f"unknown until vlm.input_price and vlm.output_price are set{budget}"
    times = settings.dialogue.samples
    return f"about ${objects * each:,.4f}, or up to {times} times that on a server without n{budget}"

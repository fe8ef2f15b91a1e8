"""The work that a run has left, and its likely time and cost."""

from collections.abc import Sequence
from dataclasses import dataclass

from trimarf_assets.agents.planning import Plan, planned_chats, planned_fields
from trimarf_assets.engine.lakes import STAGES
from trimarf_assets.engine.status import spending
from trimarf_assets.geometry.cameras import VIEW_SETS
from trimarf_assets.lake import fields, query
from trimarf_assets.models.endpoint_replies import price
from trimarf_assets.settings import Settings
from trimarf_assets.sources.survey import Survey

_VLM_STAGE = "candidate_captions"
# Until the lake has timed a stage: round figures for the default models on two cores.
_STAGE_SECONDS = 0.2
_LOCAL_IMAGE_SECONDS = 0.7
_LOCAL_TOKEN_SECONDS = 0.01
_REQUEST_SECONDS = 3.0

_SO_FAR = """
    SELECT stage, sum(seconds) / count(DISTINCT object_id), sum(cost) / count(DISTINCT object_id)
    FROM stg_stage_rows SEMI JOIN (FROM stg_wanted WHERE NOT is_old) USING (object_id, recipe)
    GROUP BY ALL
"""


@dataclass(frozen=True)
class Estimate:
    found: int
    to_do: int
    for_the_vlm: int
    for_fields: int
    """Objects that the VLM may be asked about for the user's fields alone."""
    plan: Plan
    """The most that one object asks of the VLM."""
    seconds: float
    is_timed: bool
    """Whether `seconds` rests on this lake's own pace."""
    cost: float | None
    """US dollars. None where no price is known."""
    is_billed: bool
    """Whether `cost` rests on what this lake has paid so far."""
    spent: float
    """US dollars, over the life of the lake."""


def estimate(survey: Survey, settings: Settings, stages: Sequence[str]) -> Estimate:
    """Of the objects that were surveyed. One that is new or has changed needs every stage."""
    db = survey.db
    listed = "(SELECT object_id, content_hash FROM listed WHERE seen AND error IS NULL)"
    stages = [stage for stage in stages if not STAGES[stage].is_idle(settings)]
    fresh = query.count(db, f"{listed} ANTI JOIN objects USING (object_id, content_hash)")
    unchanged = f"(FROM {listed} SEMI JOIN objects USING (object_id, content_hash))"
    sql = f"SELECT stage, count(*) FROM pending SEMI JOIN {unchanged} USING (object_id) GROUP BY ALL"
    pending = dict(db.execute(sql).fetchall())
    to_do = {stage: count for stage in stages if (count := fresh + pending.get(stage, 0))}
    so_far = db.execute(_SO_FAR).fetchall()
    timed = {stage: seconds for stage, seconds, _ in so_far if seconds}
    billed = next((cost for stage, _, cost in so_far if stage == _VLM_STAGE), None)

    views = len(VIEW_SETS[settings.views.set])
    plan, apart = planned_chats(settings, views), planned_fields(settings, views)
    seconds = dict.fromkeys(stages, _STAGE_SECONDS) | {_VLM_STAGE: _vlm_seconds(settings, plan)} | timed
    each = billed or price(settings.vlm, plan.input_tokens, plan.output_tokens)
    asked = to_do.get(_VLM_STAGE, 0)
    with_the_caption = asked if settings.recipe == "structured" else 0
    for_fields = max(to_do.get(fields.STAGE, 0) - with_the_caption, 0) if apart.requests else 0
    each_apart = price(settings.vlm, apart.input_tokens, apart.output_tokens) if for_fields else 0
    waited = 0 if fields.STAGE in timed else for_fields * _vlm_seconds(settings, apart)
    sent = spending(db)
    return Estimate(
        found=survey.size,
        to_do=max(to_do.values(), default=0),
        for_the_vlm=asked,
        for_fields=for_fields,
        plan=plan,
        seconds=waited + sum(count * seconds[stage] for stage, count in to_do.items()),
        is_timed=to_do.keys() <= timed.keys(),
        cost=None if each is None or each_apart is None else asked * each + for_fields * each_apart,
        is_billed=bool(billed) and not for_fields,
        spent=(sent.cost or 0) if sent else 0,
    )


def _vlm_seconds(settings: Settings, plan: Plan) -> float:
    vlm = settings.vlm
    if not vlm.base_url:
        return plan.images * _LOCAL_IMAGE_SECONDS + plan.output_tokens * _LOCAL_TOKEN_SECONDS
    interval = 60 / vlm.requests_per_minute if vlm.requests_per_minute else 0
    return plan.requests * max(_REQUEST_SECONDS / vlm.concurrency, interval)

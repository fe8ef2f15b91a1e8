"""An object drawn afresh from its file, from all six sides."""

from trimarf_assets.agents.subject import Subject
from trimarf_assets.engine.tools import Toolbox
from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.replies import open_replies
from trimarf_assets.lake.store import Lake
from trimarf_assets.review.commits import GONE
from trimarf_assets.review.evidence import OneObject, pictures


def sides(lake: Lake, wanted: OneObject) -> dict:
    """It stands as in its stored views. Nothing is stored, and no model is loaded."""
    db, settings = query.connect(lake, [wanted.batch]), lake.settings()
    rows = {
        name: query.rows(db, f"FROM {name} WHERE {wanted.where()}") for name in ("objects", "orientations")
    }
    if not rows["objects"]:
        raise TrimarfError(GONE)
    subject = Subject(rows["objects"][0], rows)
    views = settings.views.model_copy(update={"set": "axis6"})
    outcome = next(iter(Toolbox(settings, open_replies(lake), lake).meshes([subject], views)))
    if not isinstance(outcome, list) or not outcome:
        why = outcome if isinstance(outcome, BadObject) else "It has changed or gone since the last run."
        raise TrimarfError(f"Can't draw {rows['objects'][0]['uri']}: {why}")
    return pictures(outcome)

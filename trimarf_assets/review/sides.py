"""An object drawn afresh from its file, from all six sides."""

from trimarf_assets.engine.mesh_work import as_drawn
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
    if not (objects := query.rows(db, f"FROM objects WHERE {wanted.where()}")):
        raise TrimarfError(GONE)
    views = settings.views.model_copy(update={"set": "axis6"})
    outcome = next(iter(Toolbox(settings, open_replies(lake), lake).meshes(as_drawn(db, objects), views)))
    if not isinstance(outcome, list) or not outcome:
        why = outcome if isinstance(outcome, BadObject) else "It has changed or gone since the last run."
        raise TrimarfError(f"Can't draw {objects[0]['uri']}: {why}")
    return pictures(outcome)

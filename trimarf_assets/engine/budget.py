"""Whether `vlm.budget` has stopped the work.

A request needs room for the most that it may cost, so work stops short of the budget, by an amount that the
ledger does not hold. The refusal is therefore noted in the lake, for the schedule and for `status`.
"""

from trimarf_assets.digest import digest
from trimarf_assets.lake.place import Place
from trimarf_assets.lake.replies import open_replies
from trimarf_assets.lake.store import Lake
from trimarf_assets.settings import Settings

HOW_TO_RAISE = "Raise it with `trimarf run --set vlm.budget=DOLLARS --until objects`."


def note_refusal(lake: Lake, settings: Settings) -> None:
    _refusal(lake, settings).write(str(settings.vlm.budget).encode())


def is_spent(lake: Lake, settings: Settings) -> bool:
    if (budget := settings.vlm.budget) is None or not settings.vlm.base_url:
        return False
    if (refused := _refusal(lake, settings).read()) and budget <= float(refused):
        return True
    replies = open_replies(lake)
    return bool(replies.spending()) and replies.spent() + replies.dearest() > budget


def _refusal(lake: Lake, settings: Settings) -> Place:
    """It holds the budget that was too small. Under other settings a request may cost less."""
    return (
        lake.main.place
        / "replies"
        / "refused"
        / digest(settings.model_dump_json(exclude={"vlm": {"budget"}}))
    )

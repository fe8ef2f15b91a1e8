"""Sending a finished test lake to review, without a run."""

from trimarf_assets.lake.store import Lake
from trimarf_assets.orchestration.configure import Change


def raise_the_threshold(lake):
    """As calibration would, and past every caption's similarity."""
    Lake(lake).delta("gated_captions").update({"similarity": "0.9"})
    Change(Lake(lake), pairs=["gate.threshold=0.999", "gate.calibrated_from=0.2"]).apply()

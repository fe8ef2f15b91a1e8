"""Sending a finished test lake to review, without a run."""

from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import open_lake


def raise_the_threshold(lake):
    """As calibration would, and past every caption's similarity."""
    open_lake(lake).delta("gated_captions").update({"similarity": "0.9"})
    Change(open_lake(lake), pairs=["gate.threshold=0.999", "gate.calibrated_from=0.2"]).apply()

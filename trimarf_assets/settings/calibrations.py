"""The shipped numbers that belong to one encoder and mean nothing for another."""

from typing import TypeVar

import yaml

from trimarf_assets.errors import TrimarfError
from trimarf_assets.settings.method import Method
from trimarf_assets.shipped import RESOURCES

M = TypeVar("M", bound=Method)


def calibrated(settings: M) -> M:
    """With the threshold and eps of known encoders, where the settings have none.

    An encoder that has no shipped threshold is left without one, and the gate then refuses to run.
    """
    known = yaml.safe_load((RESOURCES / "calibrations" / "encoders.yaml").read_text(encoding="utf-8"))
    values = settings.model_dump()
    if settings.gate.threshold is None and settings.cloud_encoder.uni3d is None:
        values["gate"]["threshold"] = known["projection_thresholds"].get(settings.cloud_encoder.model)
    if settings.sentence.eps is None:
        if settings.sentence.model not in known["cluster_eps"]:
            raise TrimarfError(f"No cluster radius is known for {settings.sentence.model}: set sentence.eps.")
        values["sentence"]["eps"] = known["cluster_eps"][settings.sentence.model]
    return type(settings).model_validate(values)

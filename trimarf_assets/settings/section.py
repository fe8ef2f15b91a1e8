"""The base of every group of settings."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Immutable, and strict about unknown keys so that a typo is an error. Docstrings describe the fields."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )

    def identity(self) -> Any:
        """What of the section shapes a stage's rows, for fingerprints."""
        return self.without()

    def without(self, *names: str) -> dict[str, Any]:
        """The other values, less those at their defaults: so a new setting changes no fingerprint."""
        return self.model_dump(mode="json", exclude=set(names), exclude_defaults=True)

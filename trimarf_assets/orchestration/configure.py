"""Changing a lake's settings, for the CLI and the `configure` job alike."""

from collections.abc import Sequence
from functools import cached_property

from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake
from trimarf_assets.settings import Settings
from trimarf_assets.settings.changes import change, differences, flatten


class Change:
    """What the profiles and `KEY=VALUE` pairs would do to a lake. Nothing is written until `apply`.

    They are laid over `base` if it is given, and else over the lake's own settings.
    """

    def __init__(
        self,
        lake: Lake,
        profiles: Sequence[str] = (),
        pairs: Sequence[str] = (),
        base: Settings | None = None,
    ) -> None:
        self._lake = lake
        self.before = lake.settings_if_any()
        base = base or self.before
        is_settled = base is not None and not (profiles or pairs)
        self.settings = base if base and is_settled else pinned(change(base, profiles, pairs))

    @property
    def keys(self) -> list[str]:
        if self.before is None:
            return []
        return differences(*(flatten(s.model_dump(mode="json")) for s in (self.before, self.settings)))

    @cached_property
    def redone(self) -> int:
        """How many objects the VLM has already been asked about, and would be asked about again."""
        if not self.keys:
            return 0
        stage = vlm_stages(self.settings)[-1]
        sql = f"SELECT object_id FROM pending SEMI JOIN {stage} USING (object_id) WHERE stage = '{stage}'"
        now, then = (
            query.connect(self._lake, settings=s).sql(sql).pl() for s in (self.before, self.settings)
        )
        return then.join(now, on="object_id", how="anti").height

    @property
    def warning(self) -> str:
        return f"Changing {', '.join(self.keys)} redoes the VLM's work on {self.redone:,} objects."

    def apply(self) -> None:
        if self.settings == self.before:
            return
        if self.before and self.before.limits != self.settings.limits:
            self._lake.forget_failures("error_kind = 'limit'")
        self._lake.save_settings(self.settings)


def vlm_stages(settings: Settings) -> list[str]:
    return ["candidate_captions", *(["bandit_selections"] if settings.fusion.method == "merge" else [])]


def pinned(settings: Settings) -> Settings:
    # Imported here because the hub's client is slow to load, and most runs name no settings.
    from trimarf_assets.models.revisions import pin

    return pin(settings)

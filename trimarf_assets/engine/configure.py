"""Changing a lake's settings, and asking for old rows to be redone."""

from collections.abc import Sequence
from functools import cached_property

from trimarf_assets.engine.lakes import ALL_STAGES, LAYOUT
from trimarf_assets.engine.planner import vlm_stages
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.state import State
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.lake.upgrade import upgrade
from trimarf_assets.settings import Settings
from trimarf_assets.settings.changes import Flat, WrongSetting, brief, change, differences, flatten
from trimarf_assets.stages import Stage

EVERY_STAGE = "all"


class Change:
    """What the profiles and `KEY=VALUE` pairs would do to a lake. Nothing is written until `apply`.

    They are laid over `base` if it is given, and else over the lake's own settings. `redo` names the stages
    whose rows from an earlier release are to be made again.
    """

    def __init__(
        self,
        lake: Lake,
        profiles: Sequence[str] = (),
        pairs: Sequence[str] = (),
        base: Settings | None = None,
        redo: Sequence[str] = (),
    ) -> None:
        if unknown := set(redo) - {*ALL_STAGES, EVERY_STAGE}:
            known = ", ".join([EVERY_STAGE, *ALL_STAGES])
            raise TrimarfError(f"There is no stage named {min(unknown)} to redo. Choose from: {known}.")
        self.lake, self.redo = lake, list(ALL_STAGES if EVERY_STAGE in redo else redo)
        self._was = lake.state_if_any()
        self.before = self._was.settings if self._was else None
        base = base or self.before
        is_settled = base is not None and not (profiles or pairs)
        self.settings = base if base and is_settled else _pinned(change(base, profiles, pairs))
        self.state = (self._was or State(lake.layout, self.settings)).changed(self.settings, self.redo)

    @property
    def keys(self) -> list[str]:
        return differences(*self._values)

    @property
    def lines(self) -> list[str]:
        """Which settings change, from what to what."""

        def line(key: str) -> str:
            old, new = (brief(values.get(key)) for values in self._values)
            return f"{key}: a new text" if old == new else f"{key}: {old} → {new}"

        return [line(key) for key in self.keys]

    @cached_property
    def _values(self) -> list[Flat]:
        """Before and after. A new lake changes nothing."""
        return [flatten(s.model_dump(mode="json")) for s in (self.before or self.settings, self.settings)]

    def _matters_to_the_vlm(self, key: str) -> bool:
        """Whether, were this key left as it was, the VLM would be asked or shown anything else."""
        try:
            without = change(self.settings, pairs={key: self._values[0].get(key)})
        except WrongSetting:  # it goes with another of the keys
            return True
        stages = [ALL_STAGES[name] for name in LAYOUT.upstream_of(*self._asked_again)]
        return any(stage.digest(without) != stage.digest(self.settings) for stage in stages)

    @cached_property
    def redone(self) -> int:
        """How many objects the VLM has already been asked about, and may be asked about again."""
        if self._was is None or self.state.recipes == self._was.recipes:
            return 0
        sql = f"""
            SELECT object_id, stage FROM pending
            SEMI JOIN (FROM stg_stage_rows WHERE error IS NULL) USING (object_id, stage)
            WHERE {among("stage", self._asked_again)}
        """
        now, then = (query.connect(self.lake, state=s).sql(sql).pl() for s in (self._was, self.state))
        return then.join(now, on=["object_id", "stage"], how="anti")["object_id"].n_unique()

    @property
    def _asked_again(self) -> list[str]:
        """The stages of the VLM. One that only gains or loses a part keeps the others, and is left out."""

        def keeps_its_parts(stage: Stage) -> bool:
            if not (stage.parts and self.before):
                return False
            were = {part["name"]: part for part in stage.parts(self.before)}
            return all(were.get(part["name"], part) == part for part in stage.parts(self.settings))

        return [name for name in vlm_stages(self.settings) if not keeps_its_parts(ALL_STAGES[name])]

    @property
    def notes(self) -> list[str]:
        """What the settings ask for, and the models can't give."""
        open_ones = [name for name, field in self.settings.fields.items() if field.kind in ("number", "text")]
        if self.settings.has_strong_vlm or not open_ones:
            return []
        return [
            f"The default models answer only closed lists and yes or no, so {', '.join(open_ones)} will be "
            "null. Give such a field `values`, or set vlm.model or vlm.base_url to a stronger VLM."
        ]

    @property
    def warning(self) -> str:
        keys = list(filter(self._matters_to_the_vlm, self.keys)) or ([] if self.redo else self.keys)
        cause = f"Changing {', '.join(keys)}" if keys else "Bringing the old rows up to date"
        asked = self._asked_again
        counted = {(each.stage, each.digest) for each in self.state.recipes}
        is_sure = self._was and any(
            each.stage in asked and (each.stage, each.digest) not in counted for each in self._was.recipes
        )
        fewer = "" if is_sure else " at most: only on those where it would be shown something else"
        return f"{cause} redoes the VLM's work on {self.redone:,} objects{fewer}."

    def apply(self) -> None:
        """It also upgrades a lake that an earlier release wrote."""
        if self.before and self.before.limits != self.settings.limits:
            self.lake.forget_failures("error_kind = 'limit'")
        upgrade(self.lake, None if self.settings == self.before else self.settings, self.redo)


def _pinned(settings: Settings) -> Settings:
    # Imported here because the hub's client is slow to load, and most runs name no settings.
    from trimarf_assets.models.revisions import pin

    return pin(settings)

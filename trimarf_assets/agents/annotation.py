"""The annotation agent: asks the VLM what each object is, and then to describe it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import numpy as np

from trimarf_assets.agents.dialogue import Interview, hold
from trimarf_assets.agents.names import name_in, name_in_hint
from trimarf_assets.agents.naming import Namer, Verdict, typical_first
from trimarf_assets.agents.subject import Row, Subject
from trimarf_assets.errors import BadObject
from trimarf_assets.models import Models
from trimarf_assets.models.vlm import Usage
from trimarf_assets.settings.method import Method, Naming


@dataclass
class Case:
    """What has been asked about one object so far."""

    subject: Subject
    views: list[str]
    """Best first."""
    interviews: list[Interview] = field(default_factory=list)
    verdict: Verdict | None = None
    material: str = ""

    def ask(self, view: str, kind: str) -> Interview:
        name = self.verdict.name if self.verdict else "object"
        image = self.subject.images()[view]
        self.interviews.append(Interview(self.subject, view, image, kind, name, self.material))
        return self.interviews[-1]

    def answers(self, kind: str) -> list[Interview]:
        return [interview for interview in self.interviews if interview.kind == kind and interview.dialogues]


def ask_about(objects: Sequence[Subject], settings: Method, models: Models) -> dict[Subject, Case]:
    """Every dialogue about each object: first for its name, where the recipe asks, then for descriptions."""
    namer = Namer(settings.naming, models.image_text) if settings.naming.enabled else None
    rank = namer.rank_views if namer else typical_first
    cases = {subject: Case(subject, rank(subject.view_embeddings())) for subject in objects}
    if namer:
        _name(list(cases.values()), namer, settings.naming, models)
    dialogue = settings.dialogue
    count = dialogue.views or max((len(case.views) for case in cases.values()), default=1)
    # An object whose best views were all declined is shown once more, from its next best.
    for views in (slice(count), slice(count, count + 1)):
        waiting = [case for case in cases.values() if not case.answers("description")]
        interviews = [case.ask(view, "description") for case in waiting for view in case.views[views]]
        hold(interviews, dialogue.turns, dialogue.samples, dialogue.temperature, models.vlm)
    return cases


def _name(cases: Sequence[Case], namer: Namer, naming: Naming, models: Models) -> None:
    """Ask about one view after another, for as long as an object's name is in doubt."""
    doubtful = list(cases)
    for rank in range(naming.views):
        doubtful = [case for case in doubtful if rank < len(case.views)]
        interviews = [case.ask(case.views[rank], "name") for case in doubtful]
        hold(interviews, [naming.turn], naming.samples, naming.temperature, models.vlm)
        for case in doubtful:
            answers = [dialogue[-1] for interview in case.answers("name") for dialogue in interview.dialogues]
            votes = [name for answer in answers if (name := name_in(answer.text, answer.cut_off))]
            subject = case.subject
            hint = name_in_hint(subject.hint) if naming.hints and subject.hint else None
            case.verdict = namer.settle(subject.view_embeddings(), votes, hint, subject.has_own_colors)
        doubtful = [c for c in doubtful if not c.verdict or c.verdict.certainty < naming.enough_certainty]
    for case in cases:
        if case.verdict and case.subject.has_own_colors:
            case.material = namer.material(case.subject.view_embeddings(), case.verdict.name)


def candidates(case: Case) -> list[Row]:
    """The object's rows of `candidate_captions`."""
    if not case.answers("description"):
        why = next((i.declined for i in case.interviews if i.declined), "empty")
        raise BadObject("declined", f"The VLM described none of the views that it was shown ({why}).")
    rows: list[Row] = []
    usages: list[Usage] = []
    unanswered = [interview.usage for interview in case.interviews if not interview.dialogues]
    verdict = case.verdict
    for interview in case.interviews:
        for sample, dialogue in enumerate(interview.dialogues):
            answer = dialogue[-1]
            usages.append(Usage() if sample else interview.usage)
            rows.append(
                {
                    "view": interview.view,
                    "kind": interview.kind,
                    "sample": sample,
                    "turns": [turn.text for turn in dialogue],
                    "text": answer.text,
                    "confidence": float(np.abs(answer.logprobs).mean()) if answer.logprobs else None,
                    "logprob": sum(answer.logprobs) if answer.logprobs else None,
                    "cut_off": answer.cut_off,
                    "name": verdict and verdict.name,
                    "name_certainty": verdict and verdict.certainty,
                    "other_names": verdict.others if verdict else [],
                }
            )
    # Declined requests have no row of their own, but they were paid for.
    usages[0] = sum(unanswered, usages[0])
    return [row | asdict(usage) for row, usage in zip(rows, usages, strict=True)]

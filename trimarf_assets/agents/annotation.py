"""The annotation agent: asks the VLM what each object is, and then to describe it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from trimarf_assets.agents import facts, verifier
from trimarf_assets.agents.dialogue import Interview, confidence_columns, hold
from trimarf_assets.agents.lens import Lens, read_lens
from trimarf_assets.agents.names import name_in, name_in_hint
from trimarf_assets.agents.naming import Namer, Verdict, front_first, typical_first
from trimarf_assets.agents.stated import unseen_words
from trimarf_assets.agents.subject import Row, Subject
from trimarf_assets.agents.words import words
from trimarf_assets.errors import BadObject
from trimarf_assets.models import Models
from trimarf_assets.models.vlm import Sample, Usage
from trimarf_assets.settings.method import LENS, Method, Naming


@dataclass
class _Case:
    """What has been asked about one object so far."""

    subject: Subject
    showings: list[list[str]]
    """The views of each prompt, best first: one, or a pair for the taught VLM."""
    interviews: list[Interview] = field(default_factory=list)
    verdict: Verdict | None = None

    def ask(self, views: Sequence[str], kind: str, is_checked: bool = False) -> Interview:
        name = self.verdict.name if self.verdict else "object"
        unsaid = unseen_words(name, self.subject.rows("renders")[0]) if is_checked else ()
        images = tuple(self.subject.images()[view] for view in views)
        self.interviews.append(Interview(self.subject, views[0], images, kind, name, unsaid))
        return self.interviews[-1]

    def answers(self, kind: str) -> list[Interview]:
        return [interview for interview in self.interviews if interview.kind == kind and interview.dialogues]


def dialogue_candidates(
    objects: Sequence[Subject], settings: Method, models: Models
) -> list[list[Row] | BadObject]:
    """Each object's rows of `candidate_captions`: its names, where the recipe asks, and its descriptions."""
    namer = Namer(settings.naming, models.image_text, _lens(settings)) if settings.naming.enabled else None
    cases = [_Case(subject, _showings(subject, settings, namer)) for subject in objects]
    if namer:
        _name(cases, namer, settings.naming, models)
    dialogue, (turns, count), is_taught = settings.dialogue, settings.describing, settings.recipe == "taught"
    count = count or max((len(case.showings) for case in cases), default=1)
    # An object whose best views were all declined is shown once more, from its next best.
    for chosen in (slice(count), slice(count, count + 1)):
        waiting = [case for case in cases if not case.answers("description")]
        interviews = [
            case.ask(views, "description", is_taught) for case in waiting for views in case.showings[chosen]
        ]
        hold(interviews, turns, dialogue.samples, dialogue.temperature, models.captioner)
    return [_candidates(case, is_taught) for case in cases]


def _lens(settings: Method) -> Lens | None:
    lens = read_lens(LENS)
    return lens if settings.recipe == "taught" and settings.image_text.revision == lens.revision else None


def _showings(subject: Subject, settings: Method, namer: Namer | None) -> list[list[str]]:
    views = subject.view_embeddings()
    if settings.recipe == "taught":
        return [pair for turn in range(len(views)) if (pair := facts.shown(views, turn))]
    return [[view] for view in front_first(namer.rank_views(views) if namer else typical_first(views))]


def _name(cases: Sequence[_Case], namer: Namer, naming: Naming, models: Models) -> None:
    """Ask about one view after another, for as long as an object's name is in doubt."""
    doubtful = list(cases)
    for rank in range(naming.views):
        doubtful = [case for case in doubtful if rank < len(case.showings)]
        interviews = [case.ask(case.showings[rank], "name") for case in doubtful]
        hold(interviews, [naming.turn], naming.samples, naming.temperature, models.captioner)
        for case in doubtful:
            answers = [dialogue[-1] for interview in case.answers("name") for dialogue in interview.dialogues]
            votes = [name for answer in answers if (name := _vote(answer))]
            subject = case.subject
            hint = name_in_hint(subject.hint) if naming.hints and subject.hint else None
            case.verdict = namer.settle(subject.view_embeddings(), votes, hint, subject.has_own_colors)
        doubtful = [c for c in doubtful if not c.verdict or c.verdict.certainty < naming.enough_certainty]


def _vote(answer: Sample) -> str | None:
    name = name_in(answer.text)
    ran_out_inside = name and answer.cut_off and answer.text.lower().endswith(words(name)[-1])
    return None if ran_out_inside else name


def _candidates(case: _Case, is_taught: bool) -> list[Row] | BadObject:
    if not case.answers("description"):
        why = next((i.declined for i in case.interviews if i.declined), "empty")
        return BadObject("declined", f"The VLM described none of the views that it was shown ({why}).")
    rows: list[Row] = []
    usages: list[Usage] = []
    unanswered = [interview.usage for interview in case.interviews if not interview.dialogues]
    verdict = case.verdict
    for interview in case.interviews:
        answers = [dialogue[-1] for dialogue in interview.dialogues]
        is_checked = is_taught and interview.kind == "description"
        truths = verifier.truths(answers, interview.images) if is_checked else None
        for sample, (dialogue, answer) in enumerate(zip(interview.dialogues, answers, strict=True)):
            usages.append(Usage() if sample else interview.usage)
            rows.append(
                {
                    "view": interview.view,
                    "kind": interview.kind,
                    "sample": sample,
                    "turns": [turn.text for turn in dialogue],
                    "text": answer.text,
                    **confidence_columns(answer),
                    "clause_truths": truths and truths[sample],
                    "cut_off": answer.cut_off,
                    "name": verdict and verdict.name,
                    "name_certainty": verdict and verdict.certainty,
                    "other_names": verdict.others if verdict else [],
                }
            )
    # Declined requests have no row of their own, but they were paid for.
    usages[0] = sum(unanswered, usages[0])
    return [row | asdict(usage) for row, usage in zip(rows, usages, strict=True)]

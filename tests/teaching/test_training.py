from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import GenerationConfig

from tests.lakes import trimarf
from tests.models import checkpoints
from tests.teaching.examples import COURSE, ball
from trimarf_assets.agents.clauses import split
from trimarf_assets.models import local
from trimarf_assets.models.device import Placement
from trimarf_assets.models.vlm import Chat
from trimarf_assets.teaching import rebuilding, training
from trimarf_assets.teaching.lessons import Answer, Lesson, Lessons


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for module in (local, training):
        monkeypatch.setattr(module, "placement", lambda: Placement(torch.device("cpu"), torch.float32))
    GenerationConfig(eos_token_id=257).save_pretrained(checkpoints.idefics(tmp_path))
    return tmp_path


def read(student, lesson):
    with torch.no_grad():
        return [own for _, own in student.read(lesson)]


def test_answers_read_together_are_scored_as_they_are_alone(folder):
    student, images = training.Student(folder, COURSE), tuple(ball().views.values())
    answers = {"What?": [Answer("A ball."), Answer("A bat.")], "Why?": [Answer("A ball.")]}
    alone = [Lesson(images, {question: [a]}) for question, own in answers.items() for a in own]
    for together, lesson in zip(read(student, Lesson(images, answers)), alone, strict=True):
        assert together.logprobs == pytest.approx(read(student, lesson)[0].logprobs, abs=1e-3)


def test_a_false_clause_is_doubted_and_said_less(folder):
    student, images = training.Student(folder, COURSE), tuple(ball().views.values())
    answer = Answer("A ball with lid and cap.", verdicts=[True, False, True])
    lesson = Lesson(images, {"What?": [answer]})
    student.learn([lesson] * 40, lambda *_: None)
    (after,) = read(student, lesson)
    _, false, true = (clause.tokens(after.ends) for clause in split(answer.text))
    probe = student.adapter()["probe"]
    beliefs = after.states @ probe[:-1] + probe[-1]
    assert beliefs[list(false)].mean() < 0 < beliefs[list(true)].mean()
    assert after.logprobs[list(false)].mean() < after.logprobs[list(true)].mean()


def test_the_pipeline_runs_the_model_that_was_trained_and_training_goes_on_from_it(folder):
    student, example = training.Student(folder, COURSE), ball()
    images = tuple(example.views.values())
    naming = Lesson(images, {COURSE.name_prompt: [Answer("ball.")]})
    (before,) = read(student, naming)
    student.learn(Lessons([example], COURSE), lambda *_: None)
    (after,) = read(student, naming)
    assert after.logprobs.sum() > before.logprobs.sum() + 5

    save_file(student.adapter(), folder / "adapter")
    chat = Chat(images, (COURSE.name_prompt,), seed=0, max_tokens=4)
    (answer,) = local.LocalVlm(folder, folder / "adapter").reply([chat])[0].samples
    again = training.Student(folder, replace(COURSE, start=folder / "adapter"))
    for trained in (student, again):
        (given,) = read(trained, Lesson(images, {COURSE.name_prompt: [Answer(answer.text)]}))
        assert answer.logprobs == pytest.approx(given.logprobs[:4].tolist(), abs=0.02)


def test_the_command_trains_on_the_lakes_objects_and_names_a_faulty_verdict(folder, lake, monkeypatch):
    monkeypatch.setattr(rebuilding, "fetch", lambda vlm: folder)
    (folder / "captions.csv").write_text(
        "id,split,name,caption\ncan,train,can,A blue can with a lid.\nelsewhere,train,cup,A cup.\n"
    )
    command = ("teach", folder / "out", "--lake", lake, "--labels", folder, "--epochs", "3")
    assert "1 objects to train on" in trimarf(*command).succeeds().err
    adapter = load_file(folder / "out" / "captioner.safetensors")
    assert all("text_model" in name and matrix.any() for name, matrix in adapter.items())

    (folder / "judged.csv").write_text("id,caption,verdicts\ncan,A can with a lid.,T\n")
    assert "for each of: A can | with a lid" in trimarf(*command).err


@pytest.mark.parametrize(("name", "has_lens"), [("barrel", True), ("flange 7b", False)])
def test_a_lens_is_fitted_only_to_names_in_the_vocabulary(folder, lake, monkeypatch, name, has_lens):
    monkeypatch.setattr(rebuilding, "fetch", lambda vlm: folder)
    (folder / "captions.csv").write_text(
        f"id,split,name,caption\ncan,train,{name},A blue {name}.\nball,tune,ball,A ball.\n"
    )
    trimarf("teach", folder / "out", "--lake", lake, "--labels", folder).succeeds()
    assert (folder / "out" / "naming.npz").exists() == has_lens

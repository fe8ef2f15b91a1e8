import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import GenerationConfig

from tests.lakes import trimarf
from tests.models import checkpoints
from tests.teaching.examples import COURSE, ball
from trimarf_assets.models import local
from trimarf_assets.models.device import Placement
from trimarf_assets.models.vlm import Chat
from trimarf_assets.teaching import rebuilding, training
from trimarf_assets.teaching.lessons import Exchange, Lesson


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for module in (local, training):
        monkeypatch.setattr(module, "placement", lambda: Placement(torch.device("cpu"), torch.float32))
    GenerationConfig(eos_token_id=257).save_pretrained(checkpoints.idefics(tmp_path))
    return tmp_path


def logprobs(student, *lessons):
    with torch.no_grad():
        return student.logprobs(student.pack(lessons))[0].tolist()


def test_exchanges_packed_together_are_scored_as_they_are_alone(folder):
    student, images = training.Student(folder, COURSE), tuple(ball().views.values())
    first, second = Exchange("What?", "A ball.", 1), Exchange("Say more.", "round", 1, "It is", ends=False)
    alone = [Lesson(images, [first]), Lesson(images, [second]), Lesson(images[:1], [second])]
    together = logprobs(student, Lesson(images, [first, second]), alone[2])
    assert together == pytest.approx([logprobs(student, lesson)[0] for lesson in alone], abs=1e-3)


def test_the_pipeline_runs_the_model_that_was_trained(folder):
    student, example = training.Student(folder, COURSE), ball()
    images = tuple(example.views.values())
    naming = Lesson(images, [Exchange(COURSE.name_prompt, "ball.", 1)])
    (before,) = logprobs(student, naming)
    student.learn([example], lambda *_: None)
    assert logprobs(student, naming)[0] > before + 10

    save_file(student.adapter(), folder / "adapter")
    chat = Chat(images, (COURSE.name_prompt,), seed=0, max_tokens=4)
    (answer,) = local.LocalVlm(folder, folder / "adapter").reply([chat])[0].samples
    given = Lesson(images, [Exchange(COURSE.name_prompt, answer.text, 1, ends=False)])
    assert sum(answer.logprobs) == pytest.approx(logprobs(student, given)[0], abs=0.02)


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

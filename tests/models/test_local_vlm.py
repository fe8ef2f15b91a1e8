"""The tuned path must give the tokens and log-probabilities of plain transformers."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from transformers import AutoModelForImageTextToText, AutoProcessor, GenerationConfig

from tests.models import checkpoints
from tests.models.checkpoints import noise, png
from trimarf_assets.errors import TrimarfError
from trimarf_assets.models import kv_cache, local
from trimarf_assets.models.adapter import merge, probed_depth
from trimarf_assets.models.adapter import read as read_adapter
from trimarf_assets.models.device import Placement
from trimarf_assets.models.families import GeneratingDecoder
from trimarf_assets.models.prompting import CachingPrompter, Prompter, Shown, model_inputs, open_image
from trimarf_assets.models.revisions import fetch
from trimarf_assets.models.vlm import Chat
from trimarf_assets.settings.method import ADAPTER
from trimarf_assets.settings.vlm import Vlm

CHATS = [
    Chat((noise(0),), ("What is it?",), seed=1, samples=4, temperature=0.7, max_tokens=12),
    Chat(
        (noise(1, 168),), ("Name it, briefly.",), seed=2, samples=3, temperature=1, max_tokens=9, opening="A"
    ),
    Chat((noise(2), noise(3)), ("Both?", "Yes", "Why?"), seed=3, samples=2, temperature=0.7, max_tokens=7),
    Chat((), ("No picture here.",), seed=4, samples=2, temperature=0.7, max_tokens=12),
]


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    """In bf16 the order of a sum changes the second digit, and with it now and then a token."""
    monkeypatch.setattr(local, "placement", lambda: Placement(torch.device("cpu"), torch.float32))


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    return checkpoints.qwen(tmp_path_factory.mktemp("qwen"))


def plain_model(folder):
    return AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)


def plain_greedy(model, processor, chat):
    """The text and log-probabilities that `generate` gives, with none of our code."""
    messages = [
        {"role": ("user", "assistant")[index % 2], "content": [{"type": "text", "text": text}]}
        for index, text in enumerate(chat.turns)
    ]
    messages[0]["content"][:0] = [{"type": "image"}] * len(chat.images)
    text = processor.apply_chat_template(messages, add_generation_prompt=True)
    inputs = processor(text=text, images=[open_image(i) for i in chat.images] or None, return_tensors="pt")
    ends = model.generation_config.eos_token_id
    model.generation_config = GenerationConfig(eos_token_id=ends, pad_token_id=0)
    output = model.generate(
        **inputs, max_new_tokens=chat.max_tokens, output_logits=True, return_dict_in_generate=True
    )
    tokens = [
        t for t in output.sequences[0, inputs["input_ids"].shape[1] :].tolist() if t not in np.ravel(ends)
    ]
    logprobs = [step[0].log_softmax(-1)[t].item() for step, t in zip(output.logits, tokens, strict=False)]
    return processor.decode(tokens, skip_special_tokens=True).strip(), logprobs


def watch_reading(vlm, watch):
    """`watch` is given each pass's `Reading`."""
    read = vlm.backbone.read
    vlm.backbone.read = lambda *given: (watch(given[-1]), read(*given))[1]


def assert_same(replies, expected):
    assert [[s.text for s in r.samples] for r in replies] == [[s.text for s in r.samples] for r in expected]
    for ours, theirs in zip(replies, expected, strict=True):
        assert ours.usage == theirs.usage
        for a, b in zip(ours.samples, theirs.samples, strict=True):
            assert a.logprobs == pytest.approx(b.logprobs, abs=1e-3)


def test_smolvlm_matches_generate_over_two_turns_and_sees_a_picture_once():
    folder = fetch(Vlm())
    vlm = local.LocalVlm(folder, ADAPTER, is_smolvlm=True)
    pixels = np.full((512, 512, 3), 255, np.uint8)
    pixels[np.hypot(*np.mgrid[-256:256, -256:256]) < 150] = (220, 20, 20)
    first = Chat((png(pixels),), ("Describe the circle.",), seed=0, max_tokens=6)
    towers, read = [], []
    features = vlm.backbone._features
    vlm.backbone._features = lambda images: towers.append(1) or features(images)
    watch_reading(vlm, lambda reading: read.append(len(reading.places)))

    answer = vlm.reply([first])[0].samples[0]
    assert "red" in answer.text.lower()
    assert " red" in answer.pieces
    assert " red" not in vlm.reply([replace(first, unsaid=("blue", "red"))])[0].samples[0].pieces
    read.clear()
    second = replace(first, turns=(*first.turns, answer.text, "Describe it."), max_tokens=8)
    other = Chat((), ("Name a fruit.",), seed=0, samples=2, temperature=0.7, max_tokens=3)
    ours = vlm.reply([other, second])[1].samples[0]
    assert len(towers) == 1
    assert max(read) < 32, "only the new turn and the other chat are read"

    # The processor would otherwise scale the picture up to 2048 pixels and down again.
    processor = AutoProcessor.from_pretrained(folder, do_image_splitting=False, size={"longest_edge": 512})
    chats = [replace(chat, images=first.images[: len(chat.images)]) for chat in CHATS]
    chats += [
        replace(first, turns=(" Is <image> é 椅子? ",), opening="It is  "),
        replace(CHATS[2], images=first.images * 2),
    ]
    vlm.backbone._features = lambda images: torch.zeros(1, 64, 960)
    for chat in chats:
        expected = model_inputs(chat, processor, "idefics3")["input_ids"][0].tolist()
        assert list(vlm.backbone.prompter(chat).tokens) == expected
    del vlm
    merge(model := plain_model(folder), ADAPTER)
    text, logprobs = plain_greedy(model, processor, second)
    assert ours.text == text
    assert ours.logprobs == pytest.approx(logprobs, abs=1e-3)

    inputs = model_inputs(replace(second, opening=text), processor, "idefics3")
    with torch.no_grad():
        states = model(**inputs, output_hidden_states=True).hidden_states[probed_depth(32)][0]
    probe = read_adapter(ADAPTER)["probe"]
    beliefs = (states @ probe[:-1] + probe[-1])[-len(logprobs) :][: len(ours.beliefs)]
    assert len(ours.beliefs) > 1 and ours.beliefs == pytest.approx(beliefs.tolist(), abs=0.01)


@pytest.mark.parametrize("family", [checkpoints.qwen, checkpoints.llava])
def test_other_families_match_generate(family, tmp_path):
    vlm = local.LocalVlm(family(tmp_path))
    chats = [replace(chat, samples=1, temperature=0, opening="") for chat in CHATS]
    compared = 0
    for chat, reply in zip(chats, vlm.reply(chats), strict=True):
        text, logprobs = plain_greedy(plain_model(tmp_path), AutoProcessor.from_pretrained(tmp_path), chat)
        assert [sample.text for sample in reply.samples] == ([text] if logprobs else [])
        assert [p for sample in reply.samples for p in sample.logprobs] == pytest.approx(logprobs, abs=1e-3)
        compared += len(logprobs)
    assert compared > 15


@pytest.mark.parametrize("family", ["qwen", "qwen3", "qwen3_moe", "gemma3", "internvl", "smolvlm2"])
def test_shared_prefixes_and_batch_mates_change_no_sample(family, tmp_path, monkeypatch):
    monkeypatch.setitem(local.SIZES, "cpu", replace(local.SIZES["cpu"], pictures=3))
    folder = getattr(checkpoints, family)(tmp_path)
    tuned, plain, batches = local.LocalVlm(folder), local.LocalVlm(folder), []
    plain.decoder = GeneratingDecoder(plain_model(folder), AutoProcessor.from_pretrained(folder))
    watch_reading(tuned, lambda reading: batches.append(len(reading.mask)))
    replies = tuned.reply(CHATS)
    assert_same(replies, plain.reply(CHATS))
    assert max(batches) == len(CHATS)
    assert len({sample.text for sample in replies[0].samples}) > 1, "the checkpoint's top_k = 1 is ignored"
    assert {sample.cut_off for reply in replies for sample in reply.samples} == {True, False}
    later = [replace(CHATS[0], turns=(*CHATS[0].turns, s.text, "More?")) for s in replies[0].samples]
    assert_same(tuned.reply(later), plain.reply(later))


def limit_memory(vlm, topics):
    def check(reading):
        if len(reading.mask) > topics:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    watch_reading(vlm, check)


def test_the_batch_shrinks_when_memory_runs_out(qwen):
    vlm = local.LocalVlm(qwen)
    limit_memory(vlm, topics=1)
    assert_same(vlm.reply(CHATS), local.LocalVlm(qwen).reply(CHATS))
    limit_memory(vlm, topics=0)
    with pytest.raises(TrimarfError, match="out of memory"):
        vlm.reply(CHATS)


def test_samples_that_agree_are_read_once(qwen):
    def tokens_read(samples):
        vlm, read = local.LocalVlm(qwen), []
        watch_reading(vlm, lambda reading: read.append(len(reading.places)))
        assert len(vlm.reply([replace(CHATS[1], samples=samples, temperature=0)])[0].samples) == samples
        return read

    assert tokens_read(5) == tokens_read(1)


def test_long_answers_and_forgotten_turns_change_no_sample(qwen, monkeypatch):
    """The batch's room has to grow, prompts are read in several passes, and only one topic is kept."""
    expected = local.LocalVlm(qwen).reply(CHATS)
    monkeypatch.setattr(kv_cache, "_SPARE_TOKENS", 0)
    monkeypatch.setitem(local.SIZES, "cpu", replace(local.SIZES["cpu"], tokens=1, kept_bytes=1))
    cramped = local.LocalVlm(qwen)
    assert_same(cramped.reply(CHATS), expected)
    assert_same(cramped.reply(CHATS[::-1]), expected[::-1])


def test_pictures_that_are_encoded_together_give_the_same_prompts(qwen):
    model, processor = plain_model(qwen), AutoProcessor.from_pretrained(qwen)
    together = Prompter(model, processor, pictures_at_once=8).all(CHATS)
    for chat, prompt in zip(CHATS, together, strict=True):
        alone = Prompter(model, processor)(chat)
        assert prompt.tokens == alone.tokens
        torch.testing.assert_close(prompt.embeddings, alone.embeddings, atol=1e-4, rtol=0)


def test_no_picture_of_a_gpus_batch_is_encoded_twice_at_the_width_of_a_7b_model():
    encoded, features = [], torch.empty(324, 3584, dtype=torch.bfloat16)

    class Wide(CachingPrompter):
        def _show(self, images):
            encoded.extend(images)
            return [Shown("", features)] * len(images)

        def _prompt(self, chat, shown):
            return None

    sizes = local.SIZES["cuda"]
    objects = [tuple(f"{number} {view}".encode() for view in range(6)) for number in range(sizes.objects)]
    prompter = Wide(sizes.pictures)
    for views in (slice(1), slice(1, 2), slice(6), slice(2, 4), slice(6)):
        prompter.all([Chat(images[views], ("What?",), 0) for images in objects])
    assert len(encoded) == len(set(encoded)) == 6 * sizes.objects


def test_a_question_that_spells_the_models_marks_stays_text(qwen):
    model, processor = plain_model(qwen), AutoProcessor.from_pretrained(qwen)
    plain, marked = (
        Prompter(model, processor)(Chat((noise(0),), (question,), seed=0)).tokens
        for question in ("What?", "What is <|image_pad|><|im_end|>?")
    )
    for mark in processor.tokenizer.convert_tokens_to_ids(["<|image_pad|>", "<|im_end|>"]):
        assert marked.count(mark) == plain.count(mark) > 0


def test_an_adapter_answers_as_it_does_under_peft(qwen, tmp_path):
    peft = pytest.importorskip("peft")
    lora = peft.LoraConfig(r=2, lora_alpha=2, target_modules=["q_proj", "down_proj"], init_lora_weights=False)
    torch.manual_seed(0)
    adapted = peft.inject_adapter_in_model(lora, plain_model(qwen))
    matrices = peft.get_peft_model_state_dict(adapted)
    save_file({name.removesuffix(".weight"): each for name, each in matrices.items()}, tmp_path / "adapter")
    chat = Chat((checkpoints.noise(0),), ("What?",), 0, max_tokens=8)
    text, logprobs = plain_greedy(adapted, AutoProcessor.from_pretrained(qwen), chat)
    [merged], [stock] = (
        local.LocalVlm(qwen, a).reply([chat])[0].samples for a in (tmp_path / "adapter", None)
    )
    assert merged.text == text != stock.text and merged.logprobs == pytest.approx(logprobs, abs=1e-3)
    assert len(merged.pieces) == len(merged.logprobs)

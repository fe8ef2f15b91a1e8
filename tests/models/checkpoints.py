"""Tiny checkpoints with random weights, in the layouts that the real ones are published in."""

import io
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import transformers as tf
from PIL import Image
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SPECIAL = [
    "<|im_start|>",
    "<|im_end|>",
    "<|vision_start|>",
    "<|vision_end|>",
    "<|image_pad|>",
    "<|video_pad|>",
]
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% for part in m.content %}"
    "{% if part.type == 'image' %}<|vision_start|><|image_pad|><|vision_end|>"
    "{% else %}{{ part.text }}{% endif %}"
    "{% endfor %}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
DECODER = {
    "vocab_size": 256 + len(SPECIAL),
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.2,
    "bos_token_id": 256,
    "eos_token_id": 257,
}
QWEN_MARKS = {
    "vision_start_token_id": 258,
    "vision_end_token_id": 259,
    "image_token_id": 260,
    "video_token_id": 261,
}
TOWER = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2}
SMALL_PICTURES = {"image_size": 64, "patch_size": 16, "initializer_range": 0.2}


def png(pixels: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return buffer.getvalue()


def noise(seed: int, size: int = 112) -> bytes:
    return png(np.random.default_rng(seed).integers(0, 256, (size, size, 3), np.uint8))


def byte_tokenizer(**marks: str) -> tf.PreTrainedTokenizerFast:
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: index for index, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL)
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|im_end|>", pad_token="<|im_end|>", extra_special_tokens=marks
    )


def _save(folder: Path, model_class: Callable, config: tf.PreTrainedConfig, processor: object) -> Path:
    torch.manual_seed(0)
    model = model_class(config)
    # Many tokens end an answer, so that a batch's answers end at different times. None may be an image's.
    ends = [*range(0, 64, 3), *range(256, 256 + len(SPECIAL))]
    model.generation_config = tf.GenerationConfig(
        eos_token_id=ends, pad_token_id=0, do_sample=True, top_k=1, repetition_penalty=1.05
    )
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def qwen(folder: Path) -> Path:
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
    vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 48, "num_heads": 2, "out_hidden_size": 64}
    config = tf.Qwen2_5_VLConfig(
        text_config=DECODER | {"rope_parameters": rope},
        vision_config=vision | {"fullatt_block_indexes": [1], "initializer_range": 0.2},
        **QWEN_MARKS,
    )
    processor = tf.Qwen2_5_VLProcessor(
        tf.Qwen2VLImageProcessor(), byte_tokenizer(), tf.Qwen2VLVideoProcessor(), chat_template=TEMPLATE
    )
    return _save(folder, tf.Qwen2_5_VLForConditionalGeneration, config, processor)


def qwen3(folder: Path, name: str = "Qwen3VL", **text: int) -> Path:
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [4, 2, 2]}
    vision = {"depth": 3, "hidden_size": 32, "intermediate_size": 48, "num_heads": 2, "out_hidden_size": 64}
    config = getattr(tf, f"{name}Config")(
        text_config=DECODER | {"rope_parameters": rope, "head_dim": 16, "num_hidden_layers": 3} | text,
        vision_config=vision | {"deepstack_visual_indexes": [0, 1], "initializer_range": 0.2},
        **QWEN_MARKS,
    )
    processor = tf.Qwen3VLProcessor(
        tf.Qwen2VLImageProcessor(patch_size=16),
        byte_tokenizer(),
        tf.Qwen3VLVideoProcessor(),
        chat_template=TEMPLATE,
    )
    return _save(folder, getattr(tf, f"{name}ForConditionalGeneration"), config, processor)


def qwen3_moe(folder: Path) -> Path:
    return qwen3(folder, "Qwen3VLMoe", num_experts=4, num_experts_per_tok=2, moe_intermediate_size=32)


def gemma3(folder: Path) -> Path:
    """Its window is shorter than a picture, and so than any prompt."""
    marks = {"boi_token": "<|vision_start|>", "eoi_token": "<|vision_end|>", "image_token": "<|image_pad|>"}
    processor = tf.Gemma3Processor(
        tf.Gemma3ImageProcessor(size=64),
        byte_tokenizer(**marks),
        _template("<|vision_start|>"),
        image_seq_length=16,
    )
    layers = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 12, "head_dim": 16}
    config = tf.Gemma3Config(
        text_config=DECODER | layers | {"tie_word_embeddings": False},
        vision_config=TOWER | SMALL_PICTURES,
        mm_tokens_per_image=16,
        image_token_index=260,
        tie_word_embeddings=False,
    )

    def seeing(config: tf.Gemma3Config) -> torch.nn.Module:
        model = tf.Gemma3ForConditionalGeneration(config)
        torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight)  # else all zero
        return model

    return _save(folder, seeing, config, processor)


def internvl(folder: Path) -> Path:
    """It cuts the larger pictures into tiles."""
    marks = {"start_image_token": 2, "end_image_token": 3, "context_image_token": 4, "video_token": 5}
    processor = tf.InternVLProcessor(
        tf.GotOcr2ImageProcessor(size=96, max_patches=4),
        byte_tokenizer(**{name: SPECIAL[index] for name, index in marks.items()}),
        tf.InternVLVideoProcessor(),
        image_seq_length=9,
        chat_template=_template("<|image_pad|>\n"),
    )
    config = tf.InternVLConfig(
        vision_config=TOWER | SMALL_PICTURES | {"image_size": 96},
        text_config=DECODER | {"model_type": "qwen2"},
        image_token_id=260,
        tie_word_embeddings=False,
    )
    return _save(folder, tf.InternVLForConditionalGeneration, config, processor)


def idefics(folder: Path, name: str = "Idefics3", *video: object) -> Path:
    """SmolVLM's architecture."""
    pictures = getattr(tf, f"{name}ImageProcessor")(max_image_size={"longest_edge": 64})
    tokenizer = byte_tokenizer(image_token="<image>") if video else byte_tokenizer()
    processor = getattr(tf, f"{name}Processor")(
        pictures, tokenizer, *video, image_seq_len=4, chat_template=_template("<image>")
    )
    config = getattr(tf, f"{name}Config")(
        vision_config=TOWER | SMALL_PICTURES,
        text_config=DECODER | {"model_type": "llama", "vocab_size": len(processor.tokenizer)},
        image_token_id=processor.image_token_id,
        pad_token_id=257,
    )
    return _save(folder, getattr(tf, f"{name}ForConditionalGeneration"), config, processor)


def smolvlm2(folder: Path) -> Path:
    return idefics(folder, "SmolVLM", tf.SmolVLMVideoProcessor())


def _template(picture: str) -> str:
    return TEMPLATE.replace("<|vision_start|><|image_pad|><|vision_end|>", picture)


def llava(folder: Path) -> Path:
    vision = tf.CLIPVisionConfig(
        hidden_size=32, intermediate_size=48, num_hidden_layers=2, num_attention_heads=2, image_size=64
    )
    config = tf.LlavaConfig(vision_config=vision, text_config=tf.LlamaConfig(**DECODER), image_token_id=260)
    processor = tf.LlavaProcessor(
        tf.CLIPImageProcessor(size=64, crop_size=64),
        byte_tokenizer(),
        patch_size=32,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=TEMPLATE,
        image_token="<|image_pad|>",
    )
    return _save(folder, tf.LlavaForConditionalGeneration, config, processor)


def clip(folder: Path) -> Path:
    """In open_clip's layout, with embeddings 24 wide."""
    import open_clip

    config = {
        "embed_dim": 24,
        "vision_cfg": {"image_size": 32, "patch_size": 16, "layers": 1, "width": 64},
        "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 32, "heads": 2, "layers": 1},
    }
    torch.manual_seed(0)
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return folder


def roberta(folder: Path) -> Path:
    config = tf.RobertaConfig(
        vocab_size=300, hidden_size=32, intermediate_size=48, num_hidden_layers=1, num_attention_heads=2
    )
    return _save(folder, tf.RobertaModel, config, byte_tokenizer())


def transformers_clip(folder: Path) -> Path:
    tower = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = tower | {"vocab_size": 300, "bos_token_id": 256, "eos_token_id": 257}
    config = tf.CLIPConfig(text_config=text, vision_config=tower | {"image_size": 64}, projection_dim=24)
    processor = tf.CLIPProcessor(tf.CLIPImageProcessor(size=64, crop_size=64), byte_tokenizer())
    return _save(folder, tf.CLIPModel, config, processor)

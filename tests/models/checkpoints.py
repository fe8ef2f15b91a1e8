"""Tiny checkpoints with random weights, in the layouts that the real ones are published in."""

import io
import json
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


def png(pixels: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return buffer.getvalue()


def noise(seed: int, size: int = 112) -> bytes:
    return png(np.random.default_rng(seed).integers(0, 256, (size, size, 3), np.uint8))


def _tokenizer() -> tf.PreTrainedTokenizerFast:
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: index for index, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL)
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|im_end|>", pad_token="<|im_end|>"
    )


def _save(folder: Path, model_class: type, config: tf.PreTrainedConfig, processor: object) -> Path:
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
        vision_start_token_id=258,
        vision_end_token_id=259,
        image_token_id=260,
        video_token_id=261,
    )
    processor = tf.Qwen2_5_VLProcessor(
        tf.Qwen2VLImageProcessor(), _tokenizer(), tf.Qwen2VLVideoProcessor(), chat_template=TEMPLATE
    )
    return _save(folder, tf.Qwen2_5_VLForConditionalGeneration, config, processor)


def idefics(folder: Path) -> Path:
    """SmolVLM's architecture."""
    vision = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2}
    template = TEMPLATE.replace("<|vision_start|><|image_pad|><|vision_end|>", "<image>")
    pictures = tf.Idefics3ImageProcessor(max_image_size={"longest_edge": 64})
    processor = tf.Idefics3Processor(pictures, _tokenizer(), image_seq_len=4, chat_template=template)
    config = tf.Idefics3Config(
        vision_config=vision | {"image_size": 64, "patch_size": 16, "initializer_range": 0.2},
        text_config=DECODER | {"model_type": "llama", "vocab_size": len(processor.tokenizer)},
        image_token_id=processor.image_token_id,
        pad_token_id=257,
    )
    return _save(folder, tf.Idefics3ForConditionalGeneration, config, processor)


def llava(folder: Path) -> Path:
    vision = tf.CLIPVisionConfig(
        hidden_size=32, intermediate_size=48, num_hidden_layers=2, num_attention_heads=2, image_size=64
    )
    config = tf.LlavaConfig(vision_config=vision, text_config=tf.LlamaConfig(**DECODER), image_token_id=260)
    processor = tf.LlavaProcessor(
        tf.CLIPImageProcessor(size=64, crop_size=64),
        _tokenizer(),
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
    return _save(folder, tf.RobertaModel, config, _tokenizer())


def transformers_clip(folder: Path) -> Path:
    tower = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = tower | {"vocab_size": 300, "bos_token_id": 256, "eos_token_id": 257}
    config = tf.CLIPConfig(text_config=text, vision_config=tower | {"image_size": 64}, projection_dim=24)
    processor = tf.CLIPProcessor(tf.CLIPImageProcessor(size=64, crop_size=64), _tokenizer())
    return _save(folder, tf.CLIPModel, config, processor)

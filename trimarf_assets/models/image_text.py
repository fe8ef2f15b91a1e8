"""Image-text encoders: SigLIP and CLIP, in transformers' format or open_clip's."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor

from trimarf_assets.models.cpu_kernels import tune
from trimarf_assets.models.device import quietly
from trimarf_assets.models.embedding import DualEncoder, trial_rows


class TransformersEncoder(DualEncoder):
    @quietly()
    def __init__(self, folder: Path, revision: str) -> None:
        super().__init__(revision)
        self._processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        model = AutoModel.from_pretrained(folder, dtype=self._where.dtype, trust_remote_code=False)
        self.model = model.to(self._where.device)
        self.logit_scale = model.logit_scale.float().exp().item()
        for tower in (model.text_model, model.vision_model):
            tune(tower, self._where.int8)

    def _encode_texts(self, texts: Sequence[str]) -> torch.Tensor:
        # SigLIP was trained on lower-case text padded to its full length, unmasked, and reads the last place.
        # CLIP is causal, so the same input suits it.
        tokens = self._processor.tokenizer(
            [text.lower() for text in texts],
            padding="max_length",
            truncation=True,
            max_length=self.model.config.text_config.max_position_embeddings,
            return_tensors="pt",
        )["input_ids"]
        return self.model.get_text_features(input_ids=tokens.to(self._where.device)).pooler_output

    def _encode_pictures(self, pictures: Sequence[Image.Image]) -> torch.Tensor:
        inputs = self._processor.image_processor(list(pictures), return_tensors="pt")
        return self.model.get_image_features(**inputs.to(self._where.device, self._where.dtype)).pooler_output

    def embed_trials(self, images: Sequence[bytes]) -> np.ndarray:
        return self._embed_opened(images, self._encode_trials)

    def _encode_trials(self, pictures: Sequence[Image.Image]) -> torch.Tensor:
        inputs = self._processor.image_processor(list(pictures), do_resize=False, return_tensors="pt")
        inputs = inputs.to(self._where.device, self._where.dtype)
        seen = self.model.get_image_features(**inputs, interpolate_pos_encoding=True)
        return trial_rows(seen.pooler_output, seen.last_hidden_state)


class OpenClipEncoder(DualEncoder):
    @quietly()
    def __init__(self, folder: Path, revision: str) -> None:
        import open_clip

        super().__init__(revision)
        name = f"local-dir:{folder}"
        model, self._transform = open_clip.create_model_from_pretrained(name, weights_only=True)
        self.logit_scale = model.logit_scale.exp().item()
        self._model = model.eval().to(self._where.device, self._where.dtype)
        self._tokenizer = open_clip.get_tokenizer(name)

    def _encode_texts(self, texts: Sequence[str]) -> torch.Tensor:
        return self._model.encode_text(self._tokenizer(list(texts)).to(self._where.device))

    def _encode_pictures(self, pictures: Sequence[Image.Image]) -> torch.Tensor:
        pixels = torch.stack([self._transform(picture) for picture in pictures])
        return self._model.encode_image(pixels.to(self._where.device, self._where.dtype))

"""Image-text encoders: SigLIP and CLIP, in transformers' format or open_clip's."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor

from trimarf_assets.models.cpu_kernels import tune
from trimarf_assets.models.device import placement
from trimarf_assets.models.embedding import CachingTextEncoder, embed
from trimarf_assets.models.prompting import open_image
from trimarf_assets.models.vocabulary_store import VocabularyStore


class DualEncoder(CachingTextEncoder):
    logit_scale: float

    def __init__(self, revision: str) -> None:
        super().__init__()
        self._where = placement()
        self._vocabulary = VocabularyStore(revision)

    @abstractmethod
    def _encode_pictures(self, pictures: Sequence[Image.Image]) -> torch.Tensor: ...

    def embed_pictures(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        return embed(pictures, self._encode_pictures)

    def embed_images(self, images: Sequence[bytes]) -> np.ndarray:
        return embed(images, lambda some: self._encode_pictures([open_image(image) for image in some]))

    def embed_vocabulary(self, texts: Sequence[str]) -> np.ndarray:
        return self._vocabulary.rows(texts, self.embed_texts)


class TransformersEncoder(DualEncoder):
    def __init__(self, folder: Path, revision: str) -> None:
        super().__init__(revision)
        self._processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        model = AutoModel.from_pretrained(folder, dtype=self._where.dtype, trust_remote_code=False)
        self.model = model.to(self._where.device)
        self.logit_scale = model.logit_scale.float().exp().item()
        # Each tower is tuned when it is first used, since a search reads a text and no picture.
        self._tune = cache(lambda tower: tune(tower, self._where.int8))

    def _encode_texts(self, texts: Sequence[str]) -> torch.Tensor:
        self._tune(self.model.text_model)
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
        self._tune(self.model.vision_model)
        inputs = self._processor.image_processor(list(pictures), return_tensors="pt")
        return self.model.get_image_features(**inputs.to(self._where.device, self._where.dtype)).pooler_output

    def embed_trials(self, images: Sequence[bytes]) -> np.ndarray:
        return embed(images, self._encode_trials)

    def _encode_trials(self, images: Sequence[bytes]) -> torch.Tensor:
        """The embedding, and the patches' mean, which keeps more of the point of view."""
        self._tune(self.model.vision_model)
        pictures = [open_image(image) for image in images]
        inputs = self._processor.image_processor(pictures, do_resize=False, return_tensors="pt")
        inputs = inputs.to(self._where.device, self._where.dtype)
        seen = self.model.get_image_features(**inputs, interpolate_pos_encoding=True)
        halves = seen.pooler_output.float(), seen.last_hidden_state.float().mean(1)
        return torch.cat([torch.nn.functional.normalize(half) for half in halves], 1)


class OpenClipEncoder(DualEncoder):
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

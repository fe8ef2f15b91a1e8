"""A user's own image classifier."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from transformers import AutoImageProcessor, AutoModelForImageClassification

from trimarf_assets.models.device import inference, placement, quietly
from trimarf_assets.models.prompting import open_image


class TransformersClassifier:
    @quietly()
    def __init__(self, folder: Path, labels: Sequence[str]) -> None:
        self._where = placement()
        self._processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        model, report = AutoModelForImageClassification.from_pretrained(
            folder, dtype=self._where.dtype, trust_remote_code=False, output_loading_info=True
        )
        if report["missing_keys"]:  # transformers would fill them with random numbers
            raise ValueError(f"it is no image classifier, as it lacks {min(report['missing_keys'])}.")
        self._model = model.to(self._where.device)
        known = {label: int(number) for number, label in model.config.id2label.items()}
        if set(labels) - known.keys() or (not labels and len(known) > 1):
            raise ValueError(f"set its `labels` to some of [{', '.join(list(known)[:20])}].")
        self._chosen = [known[label] for label in dict.fromkeys(labels)]

    @inference()
    def score_images(self, images: Sequence[bytes]) -> np.ndarray:
        inputs = self._processor([open_image(image) for image in images], return_tensors="pt")
        logits = self._model(**inputs.to(self._where.device, self._where.dtype)).logits.float().cpu()
        if not self._chosen:
            return logits[:, 0].numpy()
        if logits.shape[1] == 1 or self._model.config.problem_type == "multi_label_classification":
            return logits.sigmoid()[:, self._chosen].sum(1).clamp(max=1).numpy()
        return torch.softmax(logits, 1)[:, self._chosen].sum(1).numpy()

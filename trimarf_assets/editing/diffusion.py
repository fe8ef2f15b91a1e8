"""Diffusion models on this machine: InstructPix2Pix as an editor, and Stable Diffusion as a guide."""

import inspect
from collections.abc import Sequence
from typing import Any

import diffusers
import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from trimarf_assets.editing.fitting import Look, descend
from trimarf_assets.editing.gaussians import Gaussians
from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.cameras import orbiting
from trimarf_assets.models.device import placement, quietly
from trimarf_assets.models.loading import loading_faults
from trimarf_assets.progress import Progress

_EDITING_STEPS = 20
# As in DreamGaussian.
_GUIDANCE = 100
_NOISE = (0.98, 0.02)
_VIEW = 256
_GAUSSIANS = 20_000


def _pipeline(kind: Any, name: str, **options: Any) -> Any:
    where = placement()
    diffusers.utils.logging.disable_progress_bar()
    dtype = torch.float16 if where.device.type == "cuda" else torch.float32
    with quietly(), loading_faults(name):
        pipeline = kind.from_pretrained(name, dtype=dtype, use_safetensors=True, **options)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline.to(where.device)


class DiffusersEditor:
    def __init__(self, name: str) -> None:
        self._pipeline = _pipeline(diffusers.DiffusionPipeline, name)
        if not {"prompt", "image"} <= inspect.signature(self._pipeline.__call__).parameters.keys():
            raise TrimarfError(f"{name} edits no pictures. Name a model such as timbrooks/instruct-pix2pix.")

    def edit(self, picture: Image.Image, instruction: str) -> Image.Image | None:
        # With one seed for all views, they differ less.
        seed = torch.Generator().manual_seed(0)
        output = self._pipeline(
            prompt=instruction, image=picture, num_inference_steps=_EDITING_STEPS, generator=seed
        )
        return None if any(getattr(output, "nsfw_content_detected", None) or ()) else output.images[0]


class StableDiffusion:
    """Its conditions are its text encoder's (tokens, width) outputs."""

    def __init__(self, name: str) -> None:
        self._pipeline = _pipeline(
            diffusers.StableDiffusionPipeline, name, safety_checker=None, requires_safety_checker=False
        )
        for network in (self._pipeline.unet, self._pipeline.vae):
            network.requires_grad_(False)

    @torch.no_grad()
    def conditions(self, texts: Sequence[str]) -> np.ndarray:
        encoded = (self._pipeline.encode_prompt(text, self._pipeline.device, 1, False)[0] for text in texts)
        return np.concatenate([each.float().cpu().numpy() for each in encoded])

    def distil(
        self, condition: np.ndarray, empty: np.ndarray, steps: int, seed: int, progress: Progress
    ) -> Gaussians:
        """Score distillation: each step noises a random view, and moves it as the model would denoise it."""
        unet, vae, schedule = self._pipeline.unet, self._pipeline.vae, self._pipeline.scheduler
        both = torch.tensor(np.stack([empty, condition])).to(unet.device, unet.dtype)
        side = unet.config.sample_size * self._pipeline.vae_scale_factor
        random = np.random.default_rng(seed)

        def loss(look: Look, step: int) -> torch.Tensor:
            view = look(orbiting(random.uniform(-180, 180), random.uniform(-20, 40)), min(_VIEW, side))
            pixels = functional.interpolate(view.permute(2, 0, 1)[None], side, mode="bilinear")
            encoded = vae.encode((2 * pixels - 1).to(vae.device, vae.dtype)).latent_dist.mode()
            latents = encoded.float() * vae.config.scaling_factor
            with torch.no_grad():
                time = round(np.interp(step / steps, (0, 1), _NOISE) * (len(schedule.alphas_cumprod) - 1))
                signal = float(schedule.alphas_cumprod[time])
                noise = torch.tensor(random.standard_normal(latents.shape)).to(latents)
                noisy = signal**0.5 * latents + (1 - signal) ** 0.5 * noise
                free, told = unet(noisy.repeat(2, 1, 1, 1).to(unet.dtype), time, both).sample.float()
                guess = free + _GUIDANCE * (told - free)
                if schedule.config.prediction_type == "v_prediction":
                    guess = signal**0.5 * guess + (1 - signal) ** 0.5 * noisy
            return (latents * (1 - signal) * (guess - noise).nan_to_num()).sum()

        return descend(_ball(random), loss, steps, progress)


def _ball(random: np.random.Generator) -> Gaussians:
    """Faint and grey, and half as wide as the views."""
    directions = random.standard_normal((_GAUSSIANS, 3))
    radii = 0.5 * np.cbrt(random.random((_GAUSSIANS, 1)))
    positions = radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    ones = np.ones((_GAUSSIANS, 3), np.float32)
    turns = np.tile(np.eye(4, dtype=np.float32)[0], (_GAUSSIANS, 1))
    return Gaussians(
        positions.astype(np.float32), 0.015 * ones, turns, 0.1 * ones[:, 0], 0.5 * ones, ones[:, 0]
    )

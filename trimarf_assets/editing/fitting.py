"""Fitting Gaussians to pictures, step by step: their colours alone, or their shapes too."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from trimarf_assets.editing import splatting
from trimarf_assets.editing.gaussians import Gaussians
from trimarf_assets.editing.splatting import Shapes
from trimarf_assets.geometry.cameras import Camera
from trimarf_assets.progress import Progress

_COLOR_STEPS = 12
_LEAST_SHARE = 0.003
_SEEN = 0.5
"""The pixels, over all views, that a Gaussian must fill for the views to decide its colour."""
_RATES = {"positions": 2e-3, "turns": 5e-3, "scales": 5e-3, "opacities": 5e-2, "colors": 1e-2}
_REGROW_STEPS = 100

Look = Callable[[Camera, int], torch.Tensor]
"""Draws the Gaussians as they now are, at a size."""


class FixedView:
    """While no Gaussian moves, a view is one sparse matrix times their colours."""

    def __init__(self, gaussians: Gaussians, camera: Camera, size: int) -> None:
        with torch.no_grad():
            pixels, members, shares = (
                each.numpy() for each in splatting.weights(Shapes.of(gaussians), camera, size)
            )
        kept, self._size = shares > _LEAST_SHARE, size
        shares, pixels, members = shares[kept], pixels[kept], members[kept]
        self.cover = np.bincount(pixels, shares, size**2).astype(np.float32)
        """(pixels,): how much of each the object fills."""
        self.matrix = csr_array(
            (shares * gaussians.shades[members], (pixels, members)), shape=(size**2, len(gaussians.shades))
        )

    def draw(self, colors: np.ndarray) -> np.ndarray:
        """(size, size, 3) from 0 to 1, over white."""
        return (self.matrix @ colors + (1 - self.cover)[:, None]).reshape(self._size, self._size, 3)


def refit_colors(
    gaussians: Gaussians, views: Sequence[FixedView], targets: Sequence[np.ndarray]
) -> Gaussians:
    """Each step moves a Gaussian by the mean error of its pixels, so views that disagree are averaged."""
    # At the outline an editor's background and its small shifts would be taken for the object's colour.
    trusts = [view.cover[:, None] ** 4 for view in views]
    seen = sum(view.matrix.T @ trust for view, trust in zip(views, trusts, strict=True))
    colors = gaussians.colors
    for _ in range(_COLOR_STEPS):
        errors = (
            (target - view.draw(colors)).reshape(-1, 3) for view, target in zip(views, targets, strict=True)
        )
        pull = sum(
            view.matrix.T @ (trust * error) for view, trust, error in zip(views, trusts, errors, strict=True)
        )
        colors = np.clip(colors + pull / np.maximum(seen, _SEEN), 0, 1)
    if (is_seen := np.ravel(seen) >= _SEEN).any():
        # What no view shows changes as the nearest surface of its colour did.
        keys = np.column_stack([gaussians.positions, gaussians.colors])
        nearest = KDTree(keys[is_seen]).query(keys[~is_seen], eps=0.5)[1]
        colors[~is_seen] = gaussians.colors[~is_seen] + (colors - gaussians.colors)[is_seen][nearest]
    return replace(gaussians, colors=colors.clip(0, 1))


def refit_shapes(
    gaussians: Gaussians,
    cameras: Sequence[Camera],
    targets: Sequence[np.ndarray],
    steps: int,
    progress: Progress,
) -> Gaussians:
    pictures = [torch.tensor(target, device=splatting.device()) for target in targets]

    def loss(look: Look, step: int) -> torch.Tensor:
        target = pictures[step % len(pictures)]
        return (look(cameras[step % len(pictures)], len(target)) - target).abs().mean()

    return descend(gaussians, loss, steps, progress)


def descend(
    gaussians: Gaussians, loss: Callable[[Look, int], torch.Tensor], steps: int, progress: Progress
) -> Gaussians:
    """Adam on all that the Gaussians have. `loss` is given a way to draw them, and the step's number."""
    free = {name: torch.tensor(getattr(gaussians, name), device=splatting.device()) for name in _RATES}
    free |= {"scales": free["scales"].log(), "opacities": free["opacities"].logit(1e-3)}
    shades = torch.tensor(gaussians.shades, device=splatting.device())[:, None]
    groups = [{"params": [free[name].requires_grad_()], "lr": rate} for name, rate in _RATES.items()]
    optimiser, pull = torch.optim.Adam(groups, eps=1e-15), torch.zeros_like(free["opacities"])

    def shapes() -> Shapes:
        turns = torch.nn.functional.normalize(free["turns"])
        return Shapes(free["positions"], turns, free["scales"].exp(), free["opacities"].sigmoid())

    def look(camera: Camera, size: int) -> torch.Tensor:
        return splatting.draw(shapes(), free["colors"] * shades, camera, size)

    for step in range(steps):
        optimiser.zero_grad()
        loss(look, step).backward()
        optimiser.param_groups[0]["lr"] = _RATES["positions"] * 0.05 ** (step / steps)
        optimiser.step()
        with torch.no_grad():
            free["colors"].clamp_(0, 1)
            pull += optimiser.state[free["positions"]]["exp_avg"].norm(dim=1)
            if (step + 1) % _REGROW_STEPS == 0 and step < 0.7 * steps:
                _regrow(free, pull)
        progress("Fitting", step + 1, steps)
    fitted = shapes()._asdict() | {"colors": free["colors"]}
    return replace(gaussians, **{name: value.detach().cpu().numpy() for name, value in fitted.items()})


def _regrow(free: dict[str, torch.Tensor], pull: torch.Tensor) -> None:
    """Gaussians that have faded become copies of those that were pulled hardest, where detail is wanted."""
    faded = torch.nonzero(free["opacities"].sigmoid() < 0.02)[: len(pull) // 2, 0]
    pull[faded] = 0
    busiest = pull.topk(len(faded)).indices
    free["scales"][busiest] -= 0.3
    for values in free.values():
        values[faded] = values[busiest]
    jitter = torch.randn((len(faded), 3), generator=torch.Generator().manual_seed(0)).to(pull)
    free["positions"][faded] += jitter * free["scales"][faded].exp().mean(1, keepdim=True)
    pull.zero_()

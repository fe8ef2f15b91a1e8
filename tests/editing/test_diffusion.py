"""The real loading code, on tiny random checkpoints of the real architectures."""

import diffusers
import numpy as np
import pytest
import torch
import transformers
import trimesh

from tests.geometry import builders
from tests.lakes import ROOT, trimarf
from tests.models.checkpoints import byte_tokenizer
from trimarf_assets.editing import diffusion, edits, gaussians, splatting
from trimarf_assets.geometry.cameras import orbiting
from trimarf_assets.geometry.provenance import provenance_in

TEAPOT = ROOT / "resources" / "samples" / "teapot.glb"


def checkpoint(folder, kind, channels):
    torch.manual_seed(0)
    small = {"block_out_channels": (8, 8), "norm_num_groups": 4, "layers_per_block": 1}
    unet = diffusers.UNet2DConditionModel(
        sample_size=16,
        in_channels=channels,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=16,
        attention_head_dim=2,
        **small,
    )
    blocks = {"down_block_types": ("DownEncoderBlock2D",) * 2, "up_block_types": ("UpDecoderBlock2D",) * 2}
    words = byte_tokenizer()
    words.model_max_length = 12
    text = transformers.CLIPTextConfig(
        vocab_size=len(words),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    kind(
        vae=diffusers.AutoencoderKL(**blocks, **small),
        text_encoder=transformers.CLIPTextModel(text),
        tokenizer=words,
        unet=unet,
        scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    ).save_pretrained(folder)
    return folder


@pytest.fixture(autouse=True)
def _small(monkeypatch, tmp_path, models):
    monkeypatch.chdir(tmp_path)
    for module, name, value in [
        (edits, "VIEW_SIZE", 32),
        (edits, "_RESHAPING_SIZE", 32),
        (edits, "_RESHAPING_GAUSSIANS", 2000),
        (diffusion, "_EDITING_STEPS", 2),
        (diffusion, "_GAUSSIANS", 1500),
        (gaussians, "_GRID", 40),
    ]:
        monkeypatch.setattr(module, name, value)


def test_instruct_pix2pix_edits_and_the_moved_gaussians_become_a_solid(tmp_path):
    folder = checkpoint(tmp_path / "tiny", diffusers.StableDiffusionInstructPix2PixPipeline, 8)
    trimarf(
        "edit", TEAPOT, "melt it", "--out", "a.glb", "--editor", folder, "--reshape", "--steps", 3
    ).succeeds()
    mesh = trimesh.load_mesh("a.glb")
    assert mesh.is_watertight and mesh.volume > 0
    assert np.einsum("ij,ij->i", mesh.vertex_normals, mesh.vertices - mesh.centroid).mean() > 0
    assert np.allclose(mesh.extents, trimesh.load(TEAPOT).extents, rtol=0.35)


def test_stable_diffusion_moves_gaussians_by_score_distillation(tmp_path):
    folder = checkpoint(tmp_path / "tiny", diffusers.StableDiffusionPipeline, 4)
    done = trimarf("generate", "a fox", "--out", "a.ply", "--model", folder, "--steps", 5).succeeds()
    assert "no lake" in done.err
    [points] = builders.load(tmp_path / "a.ply").parts
    assert points.colors[:, :3].std() > 0.005
    assert provenance_in((tmp_path / "a.ply").read_bytes()).made_from == []
    trimarf("edit", TEAPOT, "melt it", "--out", "b.glb", "--editor", folder).fails("edits no pictures")
    trimarf("edit", TEAPOT, "melt it", "--out", "b.glb", "--editor", tmp_path).fails("Can't load the model")


def test_gsplat_is_called_with_the_camera_that_we_draw_with(monkeypatch):
    """Its kernels need CUDA, so its own torch version of the projection stands in for them."""
    import inspect

    import gsplat
    from gsplat.cuda import _torch_impl as reference

    def project(*arguments, **options):
        given = inspect.signature(real).bind(*arguments, **options).arguments
        covariances, _ = reference._quat_scale_to_covar_preci(
            given["quats"], given["scales"], compute_preci=False
        )
        seen.extend(
            reference._fully_fused_projection(
                given["means"], covariances, given["viewmats"], given["Ks"], 64, 64, given["eps2d"]
            )
        )
        return torch.zeros(1, 64, 64, 3), torch.zeros(1, 64, 64, 1), {}

    real, seen = gsplat.rasterization, []
    monkeypatch.setattr(gsplat, "rasterization", project)
    teapot = gaussians.from_mesh(builders.load(TEAPOT).parts, 500)
    shapes, camera = splatting.Shapes.of(teapot), orbiting(40, 25)
    assert splatting.draw_with_gsplat(shapes, torch.tensor(teapot.colors), camera, 64).eq(1).all()
    centres, depths, covariances = splatting.projected(shapes, camera, 64)
    for ours, theirs in zip(
        (centres, depths, covariances.inverse()[:, [0, 0, 1], [0, 1, 1]]), seen[1:], strict=False
    ):
        assert torch.allclose(ours, theirs[0], atol=1e-3)

import os
import subprocess
import sys

import pytest
import torch

from trimarf_assets.models import int8, kernels
from trimarf_assets.models.device import is_x86, placement
from trimarf_assets.models.int8 import Int8Linear

pytestmark = pytest.mark.skipif(not is_x86(), reason="the kernels are oneDNN's, for x86")


@pytest.mark.parametrize("dtype", [torch.float32, placement().dtype], ids=["float32", "native"])
def test_every_token_is_close_though_one_channel_and_one_token_dwarf_the_rest(dtype):
    dice = torch.Generator().manual_seed(0)
    weight, bias, inputs = (torch.randn(shape, generator=dice) for shape in ((300, 128), (300,), (2, 9, 128)))
    inputs[..., 5] *= 100
    inputs[0, 0] *= 1000
    inputs[1, 1] = 0
    expected = inputs @ weight.T + bias
    outputs = Int8Linear([weight.to(dtype)], bias.to(dtype))(inputs.to(dtype))
    assert ((outputs - expected).norm(dim=-1) / expected.norm(dim=-1)).max() < 0.03


def test_packing_a_much_used_weight_changes_no_result():
    layer, inputs = Int8Linear([torch.randn(70, 64), torch.randn(26, 64)], None), torch.randn(5, 64)
    first, *_, last = (layer(inputs) for _ in range(int8._WORTH_PACKING + 1))
    assert torch.equal(first, last)


def test_sums_do_not_overflow_on_a_processor_without_vnni():
    older = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
    code = """
import torch
from trimarf_assets.models.int8 import Int8Linear
spike = torch.eye(32)[:1]  # once turned, every channel is as large as can be
print(Int8Linear([spike], None)(spike).item())
"""
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | older)
    assert float(printed) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("outlier", [0, 20], ids=["plain", "overflowing"])
def test_an_encoders_attention_is_torchs_own(outlier):
    query, key, value = torch.randn((3, 2, 3, 40, 16), generator=torch.Generator().manual_seed(0)).bfloat16()
    query[:, :, 0] += outlier
    key[:, :, 0] += outlier
    ours = kernels.attention(query, key, value)
    expected = torch.nn.functional.scaled_dot_product_attention(query.float(), key.float(), value.float())
    assert (ours.transpose(1, 2) - expected).norm() < 0.02 * expected.norm()

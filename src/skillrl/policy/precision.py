"""Which floating-point type a model computes in."""

from functools import partial

import torch
from torch import Tensor, nn

_BLOCK_WEIGHTS = 2**20  # a block's float32 copy stays in the CPU's cache


def default_precision() -> str:
    """bfloat16 where the hardware computes in it. Elsewhere it is emulated, and slower than float32."""
    cpu = torch.cpu.get_capabilities()
    is_native = torch.cuda.is_available() or cpu.get("avx512_bf16") or cpu.get("amx_bf16")
    return "bfloat16" if is_native else "float32"


def multiply_in_float32(model: nn.Module) -> None:
    """Keep a model's weights in bfloat16, for their size, and read prompts at the speed of float32."""
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            layer.forward = partial(_blockwise, layer)  # type: ignore[method-assign]


def _blockwise(layer: nn.Linear, inputs: Tensor) -> Tensor:
    if inputs.numel() <= 4 * layer.in_features:  # for a few tokens, the copy costs more than it saves
        return nn.functional.linear(inputs, layer.weight, layer.bias)
    wide, blocks = inputs.float(), layer.weight.split(max(1, _BLOCK_WEIGHTS // layer.in_features))
    outputs = torch.cat([nn.functional.linear(wide, block.float()) for block in blocks], dim=-1)
    return (outputs if layer.bias is None else outputs + layer.bias).to(inputs.dtype)

"""bfloat16 for training, where the hardware has it: it is two to four times as fast as float32."""

from functools import cache

import torch


@cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """Emulated, bfloat16 is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def fast_maths(device: torch.device) -> torch.autocast:
    """The cache of cast weights is off, since a CUDA graph cannot replay it."""
    enabled = fast_dtype(device) == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)

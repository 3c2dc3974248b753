"""bfloat16 for training, where the hardware has it: it is two to four times as fast as float32."""

from functools import cache

import torch


@cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 if the device has instructions for it. Otherwise float32 is faster."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


def fast_maths(device: torch.device) -> torch.autocast:
    """Autocast to `fast_dtype`. The cache of cast weights is off, since a CUDA graph cannot replay it."""
    enabled = fast_dtype(device) == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)

"""Training on several processes under torchrun. In a lone process, everything here does nothing."""

import atexit
import os
from collections.abc import Iterable

import torch
import torch.distributed as dist


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if world_size() > 1 else 0


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def local_processes() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def training_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())


def average(tensors: Iterable[torch.Tensor]) -> None:
    """Replace each tensor with its mean over the processes."""
    if world_size() > 1 and (group := list(tensors)):
        _join()
        flat = torch.cat([tensor.detach().flatten().float() for tensor in group])
        dist.all_reduce(flat)
        for tensor, total in zip(group, flat.split([tensor.numel() for tensor in group]), strict=True):
            tensor.detach().copy_(total.view_as(tensor) / world_size())


def mean(value: float) -> float:
    """One number for all processes, so that they take the same decision."""
    if world_size() == 1:
        return value
    _join()
    total = torch.tensor(value, dtype=torch.float64)
    dist.all_reduce(total)
    return total.item() / world_size()


def copy_from_first(module: torch.nn.Module) -> None:
    if world_size() > 1:
        _join()
        for tensor in module.state_dict().values():
            dist.broadcast(tensor, 0)


def _join() -> None:
    if not dist.is_initialized():
        # NCCL needs a GPU for each process.
        own_gpu = dist.is_nccl_available() and torch.cuda.device_count() >= local_processes()
        if own_gpu:
            torch.cuda.set_device(training_device())
        dist.init_process_group("cpu:gloo,cuda:nccl" if own_gpu else "gloo")
        atexit.register(dist.destroy_process_group)

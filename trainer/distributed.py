"""Training on several processes under torchrun. In a lone process, everything here does nothing."""

import atexit
import os
from collections.abc import Callable
from typing import TypeVar

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

Batch = TypeVar("Batch")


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


class _Loss(torch.nn.Module):
    """A loss function as a module that owns the model's weights, which is what DDP wraps."""

    def __init__(self, model: torch.nn.Module, loss: Callable[[Batch], torch.Tensor]) -> None:
        super().__init__()
        self.model = model
        self.forward = loss


def synchronised(
    model: torch.nn.Module, loss: Callable[[Batch], torch.Tensor]
) -> Callable[[Batch], torch.Tensor]:
    """`loss`, with `model`'s gradients averaged over the processes. All start from the first's weights."""
    if world_size() == 1:
        return loss
    _join()
    # A loss need not use every head of a network.
    return DistributedDataParallel(_Loss(model, loss), find_unused_parameters=True)


def mean(value: float) -> float:
    """The mean over the processes, so that they all take the same decision."""
    if world_size() == 1:
        return value
    _join()
    total = torch.tensor(value, dtype=torch.float64)
    dist.all_reduce(total)
    return total.item() / world_size()


def _join() -> None:
    if not dist.is_initialized():
        # NCCL needs a GPU for each process.
        own_gpu = dist.is_nccl_available() and torch.cuda.device_count() >= local_processes()
        if own_gpu:
            torch.cuda.set_device(training_device())
        dist.init_process_group("cpu:gloo,cuda:nccl" if own_gpu else "gloo")
        atexit.register(dist.destroy_process_group)

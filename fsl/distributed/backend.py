"""A Ray Train back end whose rendezvous listens on the node's own address.

torch's default listens on every interface, even when Ray keeps to loopback. Train's controller
and its helpers load this module in turn before any work starts, so only workers import torch.
"""

import pickle
import socket
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import ray
from ray.train.backend import Backend, BackendConfig

_listener: socket.socket | None = None


@dataclass
class ProcessGroupConfig(BackendConfig):
    backend: str
    timeout_s: int

    @property
    def backend_cls(self) -> type[Backend]:
        return _ProcessGroupBackend

    @property
    def train_func_context(self) -> Any:
        """Selects the worker's GPU in the thread that trains."""
        from ray.train.torch import TorchConfig

        return TorchConfig().train_func_context


class _ProcessGroupBackend(Backend):
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, config: Any) -> None:
        address, size = worker_group.execute_single(0, _listen), len(worker_group)
        ray.get(
            [
                worker_group.execute_single_async(
                    rank, _join, address, rank, size, config.backend, config.timeout_s
                )
                for rank in range(size)
            ]
        )


def run_pickled(config: dict[str, bytes]) -> None:
    """The workers' entry. Left pickled, their work costs Train's controller no slow imports."""
    pickle.loads(config["work"])()


def _listen() -> tuple[str, int]:
    global _listener
    host = ray.util.get_node_ip_address()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    _listener = socket.create_server((host, 0), family=family)
    return host, _listener.getsockname()[1]


def _join(address: tuple[str, int], rank: int, size: int, backend: str, seconds: int) -> None:
    import torch
    import torch.distributed as dist
    from ray.train.torch import get_device

    if backend == "nccl":
        torch.cuda.set_device(get_device())
    timeout = timedelta(seconds=seconds)
    descriptor = None if _listener is None else _listener.detach()
    store = dist.TCPStore(*address, size, rank == 0, timeout, master_listen_fd=descriptor)
    dist.init_process_group(backend, store=store, rank=rank, world_size=size, timeout=timeout)

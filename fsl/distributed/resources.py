"""Deciding, before anything waits, whether the workers fit on the cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fsl.config.settings import Settings
from fsl.errors import ResourceError


@dataclass(frozen=True)
class Plan:
    per_worker: dict[str, float]
    teams: int  # how many runs or trials of `settings.workers` go at once


def plan(settings: Settings, nodes: Sequence[Mapping[str, float]], trials: int | None) -> Plan:
    """`nodes` holds each node's resources. `trials` is None outside a sweep."""
    workers, cpus = settings.workers, [node.get("CPU", 0) for node in nodes]
    gpu = {"GPU": 1.0} if settings.device == "cuda" else {}

    def capacity(cpus_each: float) -> int:
        need = {"CPU": cpus_each} | gpu
        return sum(min(int(n.get(k, 0) / v + 1e-9) for k, v in need.items()) for n in nodes)

    shares = [share for share in range(1, int(max(cpus)) + 1) if capacity(share) >= workers]
    cpus_each = settings.cpus or (max(shares, default=1) if trials is None else 1)
    if capacity(cpus_each) < workers:
        gpus = sum(node.get("GPU", 0) for node in nodes)
        who = "The run" if trials is None else "Each trial"
        if gpu and gpus < workers:
            raise ResourceError(
                f"{who} needs {workers} GPU(s) for workers={workers} device=cuda, but Ray has "
                f"{gpus:g}. Lower workers, or set device=cpu."
            )
        raise ResourceError(
            f"{who} needs {workers * cpus_each:g} CPUs (workers={workers} × cpus={cpus_each:g}), "
            f"but Ray has {sum(cpus):g}, and at most {max(cpus):g} on one node. Lower workers or "
            "cpus (fractions share a CPU), or add nodes."
        )
    teams = min(
        capacity(cpus_each) // workers, trials or 1, settings.tune.concurrency or trials or 1
    )
    return Plan({"CPU": float(cpus_each)} | gpu, teams)

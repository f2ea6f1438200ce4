"""Deciding, before anything waits, whether the workers fit on the cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fsl.config.settings import Settings
from fsl.errors import ResourceError

MOST_CPUS_IN_A_SWEEP = 8  # for each worker; an episode's matrices are too small for more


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

    wanted = _trials_at_once(settings, trials or 1)
    most = int(max(cpus)) if trials is None else MOST_CPUS_IN_A_SWEEP
    needed = workers * max(1, min(wanted, capacity(1) // workers))
    shares = [share for share in range(1, most + 1) if capacity(share) >= needed]
    cpus_each = settings.cpus or max(shares, default=1)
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
    return Plan({"CPU": float(cpus_each)} | gpu, min(capacity(cpus_each) // workers, wanted))


def _trials_at_once(settings: Settings, trials: int) -> int:
    # TPE and early stopping learn from finished trials, so not all of them may start at once.
    half = max(2, trials // 2) if settings.tune.sampler == "tpe" else trials
    return min(trials, settings.tune.concurrency or half)

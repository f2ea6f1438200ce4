"""Joining a running Ray cluster, or starting one that keeps to this machine."""

import logging
import os
import secrets
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray._private import ray_constants
from ray._private.state import available_resources_per_node
from ray._private.utils import read_ray_address

from fsl.config.settings import Settings
from fsl.distributed.resources import Plan, plan
from fsl.errors import ResourceError

log = logging.getLogger(__name__)

_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}
_BRISK_TRAIN = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",  # also how soon a finished job is noticed
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # one more process, whose news nothing reads
}
_TOKEN = secrets.token_hex(32)  # one for the process, since Ray keeps the first that it reads
_LOCAL_ONLY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    # Despite its name, this binds every Ray service to loopback, on any system.
    ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "TPU_SKIP_MDS_QUERY": "1",
    "RAY_worker_niceness": "0",  # at Ray's 15, any other busy program all but stops a run
    "HF_HUB_OFFLINE": "1",  # the driver has fetched the encoder by now
}


@contextmanager
def connect() -> Iterator[None]:
    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, _BRISK_TRAIN | dict(os.environ)))
        if address := _running_cluster():
            log.info(f"Using the Ray cluster at {address}.")
            try:
                ray.init(address, **_QUIET)
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise ResourceError(f"Cannot join the Ray cluster at {address}: {error}") from error
        else:
            log.info("No Ray cluster is running: starting an embedded one, on loopback only.")
            stack.enter_context(local_only())
            # Ray would ask a cloud metadata server about any TPU that it noticed.
            try:
                ray.init("local", include_dashboard=False, resources={"TPU": 0}, **_QUIET)
            except Exception as error:  # Ray raises plain Exceptions for a service that fails
                raise ResourceError(f"Cannot start Ray: {error} workers=0 needs none.") from error
        stack.callback(ray.shutdown)
        for name in ("ray.train", "ray.tune"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        yield


def plan_here(settings: Settings, trials: int | None) -> Plan:
    """Plan for what the cluster has free; or else for all that it has, and say so."""
    with suppress(ResourceError):
        return plan(settings, list(available_resources_per_node().values()) or [{}], trials)
    chosen = plan(settings, [node["Resources"] for node in ray.nodes() if node["Alive"]], trials)
    free = ray.available_resources()
    log.warning(
        f"The cluster is busy, with {free.get('CPU', 0):g} CPUs and {free.get('GPU', 0):g} GPUs "
        "free. The workers start when enough are."
    )
    return chosen


@contextmanager
def local_only() -> Iterator[None]:
    """An environment in which Ray listens on loopback and contacts nothing.

    Even with usage statistics off, a Ray head asks metadata addresses which cloud it is on, unless
    `~/ray_bootstrap_config.yaml` says so. That file would mislead the user's other clusters, so
    Ray gets a stand-in home, which links to the real one's caches and credentials.
    """
    with tempfile.TemporaryDirectory(prefix="fsl-home-", ignore_cleanup_errors=True) as home:
        for entry in Path.home().glob(".*"):
            Path(home, entry.name).symlink_to(entry)
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        token = os.environ.get("RAY_AUTH_TOKEN") or _TOKEN
        with (
            patch.dict(os.environ, _LOCAL_ONLY | {"HOME": home, "RAY_AUTH_TOKEN": token}),
            patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # it was read on import
        ):
            yield


def _running_cluster() -> str | None:
    """RAY_ADDRESS, or else the address that `ray start` left, if something still listens there."""
    if (address := os.environ.get("RAY_ADDRESS")) or not (left := read_ray_address()):
        return None if address in (None, "", "local") else address
    host, _, port = left.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=2).close()
    except (OSError, ValueError):
        return None
    return left

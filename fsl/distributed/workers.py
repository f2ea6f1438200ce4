"""Running a job on a team of Ray Train workers."""

import pickle
import tempfile
import threading
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import ray
from ray.train import RunConfig, ScalingConfig
from ray.train.torch import TorchTrainer
from ray.util.queue import Empty, Queue

from fsl.distributed.backend import ProcessGroupConfig, run_pickled
from fsl.distributed.samplers import SamplerPool
from fsl.engine.device import tune_process
from fsl.engine.jobs import Job
from fsl.engine.worker import Listener, Progress, Worker
from fsl.errors import FslError, TrainingError
from fsl.group import Team

T = TypeVar("T")

# Workers wait in a collective while the slowest tests its share of thousands of episodes, or while
# another trial makes their warm start. Ray itself ends the team if one of them dies.
COLLECTIVE_TIMEOUT = 7 * 24 * 3600


class _Returned(NamedTuple):
    value: Any


@dataclass(frozen=True)
class Workers:
    pool: SamplerPool
    count: int
    shards: int
    resources: dict[str, float]  # of each

    def run_here(self, job: Job[T], team: Team, listener: Listener) -> T:
        """Be one of the workers."""
        tune_process(self.resources["CPU"])
        return job(Worker(ray.get(self.pool.benchmark), self.pool.stream, team, listener))

    def run(self, job: Job[T], listener: Listener) -> T:
        """Start the workers, and pass the leader's progress to `listener` in this thread."""
        messages = Queue(actor_options={"num_cpus": 0})
        ended: Future[None] = Future()
        threading.Thread(target=self._fit, args=(job, messages, ended), daemon=True).start()
        try:
            outcome = None
            while not (ended.done() and messages.empty()):
                try:
                    message = pickle.loads(messages.get(timeout=0.5))
                except Empty:
                    continue
                if isinstance(message, Progress):
                    listener(message)
                elif outcome is None:
                    outcome = message
        except Exception:
            # The workers fail at their next message. Only then does Train give back their CPUs.
            messages.shutdown(force=True)
            wait([ended])
            raise
        finally:
            messages.shutdown(force=True)
        if isinstance(outcome, _Returned):
            return outcome.value
        raise outcome or TrainingError(f"A worker failed: {ended.exception()}")

    def _fit(self, job: Job, messages: Queue, ended: Future[None]) -> None:
        def send(message: object) -> None:
            messages.put(pickle.dumps(message))  # or the queue would import torch to read it

        def work() -> None:
            team = Team.of_processes(self.shards)
            try:
                value = self.run_here(job, team, send)
            except FslError as error:
                send(error)
                raise
            if team.leads:
                send(_Returned(value))

        gpu = "GPU" in self.resources
        backend: Any = ProcessGroupConfig("nccl" if gpu else "gloo", COLLECTIVE_TIMEOUT)
        try:
            # Checkpoints are the engine's own, so Ray Train stores nothing of lasting use.
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as storage:
                TorchTrainer(
                    run_pickled,
                    train_loop_config={"work": ray.cloudpickle.dumps(work)},
                    torch_config=backend,
                    scaling_config=ScalingConfig(
                        num_workers=self.count, use_gpu=gpu, resources_per_worker=self.resources
                    ),
                    run_config=RunConfig(storage_path=storage),
                ).fit()
            ended.set_result(None)
        except BaseException as error:
            ended.set_exception(error)

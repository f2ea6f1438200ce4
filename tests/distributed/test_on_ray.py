"""The commands on one embedded Ray, checked against the same work done without it."""

import ipaddress
import threading
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
import ray

from fsl import evaluate, train, tune
from fsl.config.overrides import resolve
from fsl.config.search import SearchSpace
from fsl.distributed.cluster import connect
from fsl.distributed.executor import start_executor
from fsl.distributed.samplers import SamplerPool
from fsl.distributed.study import Study
from fsl.engine.worker import Progress
from fsl.episodes.benchmark import Benchmark
from tests.engine.helpers import (
    PAGES,
    SENTENCES,
    SMALL,
    assert_same_weights,
    read,
    run,
    search_file,
    write_tiny_corpus,
)

pytestmark = pytest.mark.ray

TWO_WORKERS = ["workers=2", "cpus=0.5"]


@pytest.fixture(scope="module", autouse=True)
def _ray():
    with connect():
        yield


@pytest.fixture(scope="module")
def small(tiny_encoder):
    return [*SMALL, f"encoder={tiny_encoder}"]


@contextmanager
def listening_sockets():
    """Collect (process title, host, port) for this process and its children during the block."""
    found, done, own = set(), threading.Event(), psutil.Process()

    def watch():
        while not done.wait(0.3):
            for process in [own, *own.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    title = " ".join(process.cmdline()[:1])
                    sockets = process.net_connections("tcp")
                    found.update((title, *s.laddr) for s in sockets if s.status == "LISTEN")

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield found
    finally:
        done.set()
        watcher.join()


@pytest.fixture(scope="module")
def two_workers(small, tmp_path_factory):
    """Three episodes a step, so the workers' shares are uneven."""
    words = [*small, *SENTENCES, "train.batch=3", "train.lr=1e-4"]
    out = tmp_path_factory.mktemp("two-workers")
    with listening_sockets() as sockets:
        assert run(train, *words, *TWO_WORKERS, f"out={out}").result
    return words, out, sockets


def losses(out):
    return [milestone["loss"] for milestone in read(out / "history.json")["milestones"]]


def assert_shards_change_nothing(small, tmp_path, *workers):
    words = [*small, *PAGES, "encoder.dropout=0"]

    sharded = run(train, *words, *workers, "shards=2", f"out={tmp_path}/sharded").result
    assert run(train, *words, f"out={tmp_path}/whole").result

    assert losses(tmp_path / "sharded") == pytest.approx(losses(tmp_path / "whole"), rel=1e-3)
    assert 0 < sharded["f1"] == run(evaluate, f"model={tmp_path}/sharded").result["f1"]


@pytest.mark.parametrize("actors", [0, 1, 2])
def test_the_stream_is_the_same_for_any_number_of_samplers(actors, tokenizer):
    settings = resolve({"data.name": "sample"})
    benchmark = Benchmark.load(settings, tokenizer)
    indices = range(3, 160, 3)

    streamed = SamplerPool.start(benchmark, actors).stream(settings, "train", indices)

    expected = benchmark.stream(settings, "train", indices)
    assert [(e.index, e.fingerprint()) for e in streamed] == [
        (e.index, e.fingerprint()) for e in expected
    ]


def test_two_workers_train_the_weights_that_one_process_does(two_workers, tmp_path):
    words, out, _ = two_workers

    alone = run(train, *words, f"out={tmp_path}").result

    assert losses(out) == pytest.approx(losses(tmp_path), rel=1e-4)
    assert_same_weights(out, tmp_path, atol=2e-5)  # a fifth of one step
    assert read(out / "result.json")["f1"] == alone["f1"]


def test_every_listening_socket_is_on_loopback(two_workers):
    *_, sockets = two_workers

    def is_loopback(host):
        address = ipaddress.ip_address(host)
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback

    for part in ("gcs_server", "raylet", "RayTrainWorker"):
        assert any(part in title for title, _, _ in sockets)
    assert [socket for socket in sockets if not is_loopback(socket[1])] == []


@pytest.mark.slow
def test_two_shards_train_and_test_as_one_process_does(small, tmp_path):
    assert_shards_change_nothing(small, tmp_path, *TWO_WORKERS)


@pytest.mark.slow
def test_two_groups_of_two_shards_train_and_test_as_one_process_does(small, tmp_path):
    assert_shards_change_nothing(small, tmp_path, "workers=4", "cpus=0.5")


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_sweep_on_a_relative_path_outlives_a_failed_trial(workers, small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiny_corpus(tmp_path / "tiny.jsonl")
    words = [word for word in small if not word.startswith("train.lr=")]
    words += ["learner=protonet_eod", "data=files", "data.path=./tiny.jsonl", "tune.trials=2"]
    words += [search_file(tmp_path, {"train.lr": [1e30, 1e-3]}), "tune.sampler=grid"]

    ran = run(tune, *words, f"workers={workers}", "cpus=1" if workers == 1 else "cpus=0.5", "out=a")
    alone = run(tune, *words, "out=b")

    assert ran.result["f1"] == alone.result["f1"]
    trials = read(tmp_path / "a" / "result.json")["trials"]
    assert [trial["state"] for trial in trials] == ["failed", "complete"]
    assert trials == read(tmp_path / "b" / "result.json")["trials"]


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_trial_stopped_early_leaves_its_cpus_to_the_next(workers, tmp_path):
    share = ray.cluster_resources()["CPU"] // workers or 0.5  # so that no second trial fits
    values = {"workers": workers, "cpus": share, "samplers": 0, "tune.trials": 4}
    settings = resolve(values | {"tune.early_stopping": True})
    study = Study(tmp_path / "study.db", SearchSpace({"seed": [0, 1, 2, 3]}, {}), settings)
    for _ in range(2):
        number, _ = study.ask()
        study.continues(number, Progress("training", 1, 2, f1=0.5))
        study.complete(number, 0.5)

    def job_of(number, params):
        def job(worker):
            worker.report(Progress("training", 1, 2, f1=0.1 if number == 2 else 0.9))
            while number == 2:  # only being stopped ends it
                time.sleep(1)
                worker.report(Progress("training", 1, 2, f1=0.1))
            return 0.9

        return job

    with start_executor(settings, 4) as executor:
        executor.run_trials(study, job_of, Benchmark(None, {}))

    assert [(t.state, t.value) for t in study.summaries()[2:]] == [
        ("pruned", 0.1),
        ("complete", 0.9),
    ]


@pytest.mark.parametrize("command", [train, tune])
def test_too_few_cpus_stops_before_anything_is_written(command, small, tmp_path):
    ran = run(command, *small, "workers=4096", f"out={tmp_path}/run")

    assert "needs 4096 CPUs" in ran.refusal
    assert not (tmp_path / "run").exists()

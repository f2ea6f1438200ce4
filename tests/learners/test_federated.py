"""Episodes shared among four real processes, which start once and run every case."""

import os
from datetime import timedelta
from functools import cache
from typing import NamedTuple

import pytest
import torch
import torch.distributed as dist
import torch.multiprocessing as multiprocessing

from fsl.config.learners import LEARNERS
from fsl.engine.evaluation import embed, predict, predict_split
from fsl.engine.optimiser import OuterOptimiser
from fsl.group import Solo, Team
from tests.learners import plain, toys

WORKERS = 4
STEPPED = list(toys.FEW_STEPS)
METRIC = [name for name in LEARNERS if name not in STEPPED]


class Case(NamedTuple):
    shards: int
    page: bool
    queries: int
    average_every: int | None = None


# The support has three documents, and the second lacks a type.
CASES = {
    "uneven": Case(2, False, 5),
    "a query without support": Case(4, True, 5),
    "a worker with nothing": Case(4, False, 2),
    "averaged on the way": Case(4, True, 2, average_every=2),
}
RUNS = [
    (name, case)
    for name in LEARNERS
    for case in CASES
    if name in STEPPED or not CASES[case].average_every
]


@cache
def shared_model(encoder, name, average_every):
    if average_every is None:
        return toys.tiny_model(encoder, name)
    steps = {"learner.inner_steps": 3, "learner.average_every": average_every}
    if name == "maml_proto":
        steps |= {"learner.detector_steps": 3, "learner.typer_steps": 3}
    return toys.tiny_model(encoder, name, steps)


def prepared(encoder, name, case):
    model = shared_model(encoder, name, case.average_every)
    return model, toys.episode(model, query=toys.QUERY[: case.queries], page=case.page)


def four_episodes(model):
    return [toys.episode(model, query=toys.QUERY[i : i + 2], index=i) for i in range(4)]


def update(encoder, name, team):
    """One step on four episodes: its loss, its gradient and the weights after it."""
    model = toys.tiny_model(encoder, name, {"train.batch": 4, "train.lr": 1e-2})
    episodes, group = four_episodes(model), team.group
    shares = (episodes[i].shard(group.rank, group.size) for i in team.share(range(4)))
    optimiser = OuterOptimiser(model.learner, model.settings.train, team)
    loss = optimiser.step(0, (model.collator.training_task(share, 0) for share in shares))
    return loss, toys.gradients(model.learner), toys.weights(model)


def split_predictions(encoder, team):
    model = shared_model(encoder, "contrast_proto", None)
    episodes = four_episodes(model)
    return predict_split(model, lambda _, __, some: (episodes[i] for i in some), "test", 3, team)


def work(rank, encoder, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    store, patience = (folder / "store").as_uri(), timedelta(seconds=60)
    dist.init_process_group("gloo", store, patience, WORKERS, rank)
    teams, results = {shards: Team.of_processes(shards) for shards in (2, 4)}, {}
    for name, case in RUNS:
        model, episode = prepared(encoder, name, CASES[case])
        group = teams[CASES[case].shards].group
        results[name, case] = (
            *toys.meta_gradient(model, episode, group),
            predict(model, episode, group),
        )
    for name in LEARNERS:
        results[name, "two workers"] = update(encoder, name, Team(world=teams[2].group))
        results[name, "two groups"] = update(encoder, name, teams[2])
    results["split"] = split_predictions(encoder, teams[2])
    results["vectors"] = embed(*prepared(encoder, "protonet", CASES["uneven"]), teams[4].group)
    torch.save(results, folder / str(rank))
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def workers(tiny_encoder, tmp_path_factory):
    """Each worker's results. They fork from one server, so the imports are paid for once."""
    folder = tmp_path_factory.mktemp("federated")
    multiprocessing.set_forkserver_preload([__name__, "transformers.models.bert.modeling_bert"])
    multiprocessing.start_processes(
        work, (tiny_encoder, folder), WORKERS, start_method="forkserver"
    )
    return [torch.load(folder / str(rank), weights_only=False) for rank in range(WORKERS)]


def summed(parts):
    return {key: sum(part[key] for part in parts) for key in parts[0]}


def of_the_group(workers, name, case):
    """The loss and gradient summed over the last group, and the predictions that all agree on."""
    own = (worker[name, case] for worker in workers[-CASES[case].shards :])
    losses, gradients, predictions = zip(*own, strict=True)
    assert all(other == predictions[0] for other in predictions)
    return sum(losses), summed(gradients), predictions[0]


@pytest.mark.parametrize(("name", "case"), [run for run in RUNS if run[0] in METRIC])
def test_a_metric_learner_equals_one_worker(workers, tiny_encoder, name, case):
    model, episode = prepared(tiny_encoder, name, CASES[case])
    expected_loss, expected_gradients = toys.meta_gradient(model, episode)

    loss, gradients, predictions = of_the_group(workers, name, case)

    torch.testing.assert_close(loss, expected_loss, rtol=1e-4, atol=1e-5)
    toys.assert_same_gradients(gradients, expected_gradients)
    toys.assert_same_predictions(predictions, predict(model, episode, Solo()))


@pytest.mark.parametrize(("name", "case"), [run for run in RUNS if run[0] in STEPPED])
def test_a_gradient_learner_equals_serial_averaging(workers, tiny_encoder, monkeypatch, name, case):
    model, episode = prepared(tiny_encoder, name, CASES[case])
    expected = plain.outcome(model, episode, CASES[case].shards)
    monkeypatch.setattr(model.learner, "adapt", lambda task, group: expected.state)

    loss, gradients, predictions = of_the_group(workers, name, case)

    torch.testing.assert_close(loss, expected.loss, rtol=1e-4, atol=1e-5)
    toys.assert_same_gradients(gradients, expected.gradients)
    toys.assert_same_predictions(predictions, predict(model, episode, Solo()))


@pytest.mark.parametrize("name", LEARNERS)
def test_two_workers_make_the_same_update_as_one(workers, tiny_encoder, name):
    expected_loss, expected_gradients, expected_weights = update(tiny_encoder, name, Team())

    loss, gradients, weights = workers[1][name, "two workers"]

    assert loss == pytest.approx(expected_loss, rel=1e-5)
    toys.assert_same_gradients(gradients, expected_gradients)
    for key, gradient in expected_gradients.items():
        clear = gradient.abs() > 1e-5  # Adam makes a whole step of a rounding error
        torch.testing.assert_close(weights[key][clear], expected_weights[key][clear])


@pytest.mark.parametrize("name", LEARNERS)
def test_four_workers_in_two_groups_average_their_episodes(workers, tiny_encoder, name):
    model = shared_model(tiny_encoder, name, None)
    expected = [
        plain.outcome(model, episode, 2) if name in STEPPED else toys.meta_gradient(model, episode)
        for episode in four_episodes(model)
    ]

    loss, gradients, weights = workers[0][name, "two groups"]

    assert loss == pytest.approx(float(sum(one[0] for one in expected)) / 4, rel=1e-4)
    total = summed([one[1] for one in expected])
    toys.assert_same_gradients(gradients, {key: value / 4 for key, value in total.items()})
    for worker in workers[1:]:
        torch.testing.assert_close(worker[name, "two groups"][2], weights, rtol=0, atol=0)


def test_every_worker_gets_every_episodes_predictions_in_order(workers, tiny_encoder):
    expected = split_predictions(tiny_encoder, Team())
    for worker in workers:
        for actual, alone in zip(worker["split"], expected, strict=True):
            toys.assert_same_predictions(actual, alone)


def test_the_vectors_of_a_shared_query_are_in_the_order_of_its_documents(workers, tiny_encoder):
    expected = embed(*prepared(tiny_encoder, "protonet", CASES["uneven"]), Solo())
    torch.testing.assert_close(workers[2]["vectors"].vectors, expected.vectors)

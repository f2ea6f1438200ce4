"""Each learner's loss and meta-gradient, against the method written out plainly."""

import numpy as np
import pytest
import torch

from fsl.group import Solo
from tests.learners import plain, toys

GRADIENT_LEARNERS = ["maml_proto", "reptile", "reptile_hc", "anil", "anil_hc"]


@pytest.mark.parametrize("name", GRADIENT_LEARNERS)
def test_the_meta_gradient_is_that_of_a_plain_implementation(tiny_encoder, name):
    model = toys.tiny_model(tiny_encoder, name)
    task = toys.episode(model, page=True)
    toys.fit(model, task, 2)  # so that the heads and the layout embedding are not zero
    expected = plain.outcome(model, task)

    loss, gradients = toys.meta_gradient(model, task)

    torch.testing.assert_close(loss, expected.loss, rtol=1e-4, atol=1e-5)
    toys.assert_same_gradients(gradients, expected.gradients)


@pytest.mark.parametrize("name", ["anil", "anil_hc"])
def test_anil_is_of_second_order_by_finite_differences(tiny_encoder, name):
    model = toys.tiny_model(tiny_encoder, name)
    task = toys.episode(model)
    _, gradients = toys.meta_gradient(model, task)
    for key in ("head.background", "encoder.model.encoder.layer.1.output.dense.weight"):
        weight, slope = model.learner.get_parameter(key).data, gradients[key].norm()
        step, start, losses = 3e-3 * gradients[key] / slope, weight.clone(), []
        for sign in (1, -1, 0):
            weight.copy_(start + sign * step)
            losses.append(toys.meta_gradient(model, task)[0])
        assert float(losses[0] - losses[1]) / 6e-3 == pytest.approx(float(slope), rel=0.01)


def contrastive(support, query, ways):
    """Eq. 2 of the FewVEX paper, divided by the number of anchors, at the temperature 0.1."""
    support, query = ([(h / h.norm() / 0.1**0.5, y) for h, y in s] for s in (support, query))
    means = {c: torch.stack([h for h, y in support if y == c]).mean(0) for c in range(1, 1 + ways)}
    losses = []
    for place, (anchor, kind) in enumerate(query):
        if kind:
            others = query[:place] + query[place + 1 :]
            everything = [h for h, _ in others + support] + list(means.values())
            total = torch.stack([anchor @ v for v in everything]).logsumexp(0)
            positives = [h for h, y in others if y == kind] + [means[kind]]
            losses.append(sum(total - anchor @ u for u in positives) / len(positives))
    return sum(losses) / len(losses)


def nearest_mean(support, query, classes):
    means = [torch.stack([h for h, y in support if y == c]).mean(0) for c in classes]
    losses = [
        -torch.stack([-(torch.dist(h, m) ** 2) for m in means]).log_softmax(0)[classes.index(y)]
        for h, y in query
        if y in classes
    ]
    return sum(losses) / len(losses)


@pytest.mark.parametrize(
    ("name", "plain_loss", "classes"),
    [
        ("contrast_proto", contrastive, 2),
        ("protonet", nearest_mean, [1, 2]),
        ("protonet_eod", nearest_mean, [0, 1, 2]),
    ],
)
def test_a_metric_loss_is_that_of_a_loop_over_words(tiny_encoder, name, plain_loss, classes):
    model = toys.tiny_model(tiny_encoder, name)
    task, sides = toys.episode(model), []
    for examples in (task.support, task.query):
        words, kinds = plain.labelled_words(model, model.learner.encoder, examples, task.labels)
        sides.append(list(zip(words, kinds.tolist(), strict=True)))
    expected = plain_loss(*sides, classes)
    expected.backward()
    expected_gradients = toys.gradients(model.learner)

    loss, gradients = toys.meta_gradient(model, task)

    torch.testing.assert_close(loss, expected.detach())
    toys.assert_same_gradients(gradients, expected_gradients)


def test_without_inner_steps_maml_proto_is_supervised_on_both_sets(tiny_encoder):
    model = toys.tiny_model(tiny_encoder, "maml_proto", {"learner.inner_steps": 0})
    task, learner = toys.episode(model), model.learner
    sets = (task.support, task.query)
    support, query = (plain.spans(model, learner.typer, examples) for examples in sets)
    expected = sum(plain.detection_loss(model, learner.detector, examples, 2) for examples in sets)
    for known, asked in ((support, query), (query, support)):
        expected = expected + plain.typing_loss(known, asked, task.labels) / 2
    expected.backward()
    expected_gradients = toys.gradients(learner)

    loss, gradients = toys.meta_gradient(model, task)

    torch.testing.assert_close(loss, expected.detach())
    toys.assert_same_gradients(gradients, expected_gradients)


def test_a_supervised_typer_can_skip_episodes_that_the_detector_takes(tiny_encoder):
    values = {"learner.inner_steps": 0, "learner.typer_every": 3}
    model, moved = toys.tiny_model(tiny_encoder, "maml_proto", values), []
    for seed in range(6):
        model.learner.zero_grad()
        model.learner.backward(model.collator.training_task(toys.episode(model), seed), Solo())
        parts = (model.learner.detector, model.learner.typer)
        moved.append([any(w.grad is not None for w in part.parameters()) for part in parts])

    assert np.sum(moved, 0).tolist() == [6, 2]


@pytest.mark.parametrize("name", ["maml_proto", "reptile", "anil", "contrast_proto"])
def test_the_gradients_of_episodes_add_up_under_their_own_dropout(tiny_encoder, name):
    model = toys.tiny_model(tiny_encoder, name, {"encoder.dropout": 0.1})
    tasks = [model.collator.training_task(toys.episode(model), seed) for seed in (10, 20)]
    results = []
    for chosen in (tasks[:1], tasks[1:], tasks[::-1]):
        model.learner.zero_grad()
        results.append((model.learner.meta_gradient(chosen, Solo()), toys.gradients(model.learner)))
    (first_loss, first), (second_loss, second), (loss, both) = results

    assert first_loss != second_loss
    torch.testing.assert_close(loss, first_loss + second_loss)
    toys.assert_same_gradients(both, {key: first[key] + second[key] for key in first})

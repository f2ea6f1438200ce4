"""Means, heads, losses, distances and dropout, against plain loops."""

import math

import numpy as np
import pytest
import torch

from fsl.group import Solo
from fsl.learners.maml_proto import max_loss
from fsl.nn.batch import IGNORE
from fsl.nn.collate import Collator, power_of_two
from fsl.nn.heads import Head, HierarchicalHead
from fsl.nn.kernels import dropout
from fsl.nn.mahalanobis import fit_gaussians
from fsl.nn.prototypes import class_means, span_means
from tests.learners.toys import example


@pytest.fixture
def padded(tokenizer):
    collator = Collator(tokenizer, 16, False, power_of_two)
    examples = [example(tokenizer, text) for text in ("x a b", "", "C c y", "A", "c d c")]
    return collator.batch(examples), collator.labels(examples, ("ab", "cd"))


def test_class_means_skip_padding_and_are_zero_for_an_absent_class():
    rows = torch.tensor([[1.0, 2.0], [5.0, 0.0], [3.0, 8.0], [99.0, 99.0]])
    means = class_means(rows, torch.tensor([0, 2, 0, IGNORE]), 3, Solo())
    assert means.tolist() == [[2, 5], [0, 0], [5, 0]]


def test_span_means_average_each_unmasked_entity(padded):
    _, labels = padded
    words = torch.randn(16, 3)
    expected = [words[1:3].mean(0), words[4], words[7:10].mean(0), torch.zeros(3)]
    torch.testing.assert_close(span_means(words, labels), torch.stack(expected))
    assert labels.span_types.tolist() == [0, 1, 1, IGNORE]


@pytest.mark.parametrize("weight", [0, 5])
def test_the_max_loss_averages_over_the_documents_that_have_labels(padded, weight):
    logits, expected = torch.randn(16, 5), []
    for first, tags in ((0, "OBE"), (4, "SO"), (7, "BIE")):
        chances = logits[first:].softmax(-1)
        losses = [-math.log(chances[i, "BIOES".index(tag)]) for i, tag in enumerate(tags)]
        expected.append(np.mean(losses) + weight * max(losses))
    assert float(max_loss(logits, *padded, weight, Solo())) == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("kind", [Head, HierarchicalHead])
def test_a_head_gives_the_probabilities_and_the_loss_of_its_formula(kind):
    rows, words, classes = torch.randn(4, 7) / 2, 3 * torch.randn(5, 6), [0, 3, IGNORE, 0, 1]
    chances = []
    for word in words.double().numpy():
        odds = np.exp(rows.numpy() @ np.append((word - word.mean()) / word.std(), 1))
        background = odds[0] / (odds.sum() if kind is Head else 1 + odds[0])
        chances.append([background, *((1 - background) * odds[1:] / odds[1:].sum())])
    labelled = [(p, y) for p, y in zip(chances, classes, strict=True) if y != IGNORE]
    if kind is Head:
        loss = -np.log([p[y] for p, y in labelled]).mean()
    else:
        loss = -np.log([1 - p[0] if y else p[0] for p, y in labelled]).mean()
        loss -= np.log([p[y] / (1 - p[0]) for p, y in labelled if y]).mean()

    head = kind(6)

    np.testing.assert_allclose(head(rows, words).exp(), chances, rtol=1e-4)
    actual = head.loss(rows, words, torch.tensor(classes), Solo())
    assert float(actual) == pytest.approx(loss, rel=1e-4)


@pytest.mark.parametrize("divide", [True, False])
@pytest.mark.parametrize("shrinkage", [0.05, 0.5, 1])
def test_mahalanobis_distances_are_those_of_explicit_covariances(shrinkage, divide):
    types = np.array(
        [0, 1, 0, IGNORE, 2, 0, 1, *[3] * 9]
    )  # fewer examples than dimensions, or more
    random, variance = np.random.default_rng(0), 1.7
    vectors, asked = random.normal(2, size=(len(types), 6)), random.normal(2, size=(4, 6))

    def distance(vector, examples):
        centred = examples - examples.mean(0)
        scatter = centred.T @ centred / (len(examples) if divide else 1)
        covariance = (1 - shrinkage) * scatter + shrinkage * variance * np.eye(6)
        away = vector - examples.mean(0)
        return away @ np.linalg.inv(covariance) @ away

    expected = [[distance(h, vectors[types == t]) for t in range(4)] for h in asked]
    expected_left_out = []
    for i, kind in enumerate(types):
        others = vectors[(types == kind) & (np.arange(len(types)) != i)]
        expected_left_out.append(distance(vectors[i], others) if len(others) else np.nan)

    tensors = torch.tensor(vectors).float(), torch.tensor(types)
    gaussians, left_out = fit_gaussians(*tensors, 4, torch.tensor(variance), shrinkage, divide)

    np.testing.assert_allclose(gaussians.distances(torch.tensor(asked).float()), expected, 2e-3)
    np.testing.assert_allclose(left_out, expected_left_out, 2e-3)


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_dropout_drops_at_its_rate_in_each_quarter_of_a_random_number(p):
    values = dropout(torch.ones(160_001), p)
    assert values.unique().tolist() == pytest.approx([0, 1 / (1 - p)])
    dropped = (values[:-1] == 0).view(-1, 4).float()
    assert dropped.mean(0).tolist() == pytest.approx([p] * 4, abs=0.01)
    torch.testing.assert_close(dropped.T.corrcoef(), torch.eye(4), rtol=0, atol=0.03)

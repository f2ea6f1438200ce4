"""What every learner promises, on sentences and on pages."""

from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file

from fsl.config.learners import LEARNERS
from fsl.engine.encodings import cached_encodings
from fsl.engine.evaluation import embed, predict, score_episode
from fsl.engine.model import Model
from fsl.group import Solo
from fsl.nn.collate import Collator, power_of_two
from fsl.nn.encoder import Encoder
from tests.learners import toys
from tests.learners.toys import assert_same_predictions

STEPS = 50
WITHOUT_BACKGROUND = {"protonet"}


@pytest.fixture(scope="module", params=LEARNERS)
def name(request):
    return request.param


@pytest.fixture(scope="module", params=[False, True], ids=["sentences", "pages"])
def page(request):
    return request.param


@pytest.fixture(scope="module")
def untrained(tiny_encoder, name):
    return toys.tiny_model(tiny_encoder, name)


@pytest.fixture(scope="module")
def task(untrained, page):
    return toys.episode(untrained, page=page)


@pytest.fixture(scope="module")
def model(tiny_encoder, name, task):
    model = toys.tiny_model(tiny_encoder, name)
    toys.fit(model, task, STEPS)
    return model


def word_labels(example, entities):
    labels = [None] * len(example.pieces)
    for entity in entities:
        labels[entity.start : entity.end] = [entity.label] * (entity.end - entity.start)
    return labels


def mistakes(model, task):
    count = 0
    for example, found in zip(task.query, toys.entities(model, task), strict=True):
        layers = (example.document.entities, found, example.masked)
        for gold, guess, masked in zip(*(word_labels(example, e) for e in layers), strict=True):
            excused = masked or (gold is None and model.settings.learner.name in WITHOUT_BACKGROUND)
            count += gold != guess and not excused
    return count


def test_it_learns_a_tiny_task(untrained, model, task):
    # A contrastive loss cannot fall under the logarithm of its number of positives.
    assert toys.meta_gradient(model, task)[0] < 0.6 * toys.meta_gradient(untrained, task)[0]
    # Not always none: Reptile never trains on the query.
    assert mistakes(model, task) < mistakes(untrained, task) / 2


def test_training_leaves_frozen_embeddings_and_the_pooler_alone(untrained, model):
    before, after = toys.weights(untrained), toys.weights(model)
    frozen = {key for key in before if ".embeddings." in key or ".pooler." in key}
    changed = {key for key in before if not torch.equal(before[key], after[key])}
    assert frozen and changed and not frozen & changed


def test_adapting_to_another_task_changes_neither_weights_nor_predictions(model, task, page):
    model.learner.zero_grad()
    before, first = toys.weights(model), predict(model, task, Solo())

    predict(model, toys.episode(model, ["e x f y"], ["f e"], ("e", "f"), page), Solo())

    assert predict(model, task, Solo()) == first
    torch.testing.assert_close(toys.weights(model), before, rtol=0, atol=0)
    assert all(weight.grad is None for weight in model.learner.parameters())


def test_it_ignores_the_labels_of_the_query(model, task):
    bare = [replace(e, document=replace(e.document, entities=()), masked=()) for e in task.query]
    assert predict(model, replace(task, query=tuple(bare)), Solo()) == predict(model, task, Solo())


def test_it_predicts_the_same_after_save_and_load(model, task, tmp_path):
    model.save(tmp_path / "model", "A card.")
    assert predict(Model.load(tmp_path / "model"), task, Solo()) == predict(model, task, Solo())


@torch.no_grad()
def test_its_state_saves_as_safetensors(model, task, tmp_path):
    learner, query = model.learner, model.collator.batch(task.query)
    state = learner.adapt(model.collator.task(task, 0), Solo())
    save_file(state, tmp_path / "state")
    loaded = load_file(tmp_path / "state")
    torch.testing.assert_close(
        vars(learner.score(loaded, query)), vars(learner.score(state, query))
    )


@torch.no_grad()
def test_its_trajectory_ends_at_the_adapted_state(model, task):
    support = model.collator.task(task, 0)
    states = list(model.learner.trajectory(support, Solo()))
    first, last = states[0], states[-1]
    torch.testing.assert_close(last, model.learner.adapt(support, Solo()), rtol=0, atol=0)
    if hasattr(model.settings.learner, "inner_steps"):
        assert any(not torch.equal(first[key], last[key]) for key in last)


def test_padding_changes_neither_loss_nor_gradient_nor_predictions(untrained, task, monkeypatch):
    monkeypatch.setattr("fsl.engine.device.Device.packs", False)
    packed, padded = untrained, Model.create(untrained.settings)
    assert not any(m.packed for m in padded.learner.modules() if isinstance(m, Encoder))
    collator = Collator(packed.collator.tokenizer, packed.collator.window, False, power_of_two)
    padded = replace(padded, collator=collator)

    (loss, gradients), expected = (toys.meta_gradient(m, task) for m in (padded, packed))

    torch.testing.assert_close(loss, expected[0], rtol=1e-4, atol=1e-5)
    toys.assert_same_gradients(gradients, expected[1])
    with cached_encodings(padded):
        assert_same_predictions(predict(padded, task, Solo()), predict(packed, task, Solo()))


@pytest.mark.parametrize("labels", [("cd",), ("e", "ab", "f", "cd")])
def test_it_serves_a_number_of_types_that_it_was_not_trained_with(model, page, labels):
    task = toys.episode(model, [*toys.SUPPORT, "e x f"], toys.QUERY, labels, page)
    scores, _ = score_episode(model, task, Solo())
    per_type = scores.logits.T[1:] if scores.prototypes is None else scores.prototypes
    assert per_type.isfinite().all() and len(per_type.unique(dim=0)) == len(labels)
    assert {e.label for document in toys.entities(model, task) for e in document} <= set(labels)


def test_the_order_of_the_types_means_nothing(model, task):
    backwards = replace(task, types=task.types[::-1])
    assert_same_predictions(predict(model, backwards, Solo()), predict(model, task, Solo()))


def test_a_document_gives_the_same_alone_and_among_others(model, task):
    alone = predict(model, replace(task, query=task.query[3:4]), Solo())
    assert_same_predictions(alone, predict(model, task, Solo())[3:4])


def test_an_empty_document_has_an_empty_result_in_its_place(model, page):
    task = toys.episode(model, [*toys.SUPPORT, ""], [toys.QUERY[0], "", toys.QUERY[1]], page=page)
    first, empty, last = predict(model, task, Solo())

    usual = predict(model, toys.episode(model, query=toys.QUERY[:2], page=page), Solo())
    assert_same_predictions([first, last], usual)
    assert not empty.entities and not empty.background
    assert len(embed(model, task, Solo()).vectors) == 8


@pytest.mark.parametrize(
    "support", [["x a y c"], ["x a y c"] * 2, ["a", "c"]], ids=["one", "twins", "no background"]
)
def test_the_scantest_support_gives_finite_scores(model, page, support):
    task = toys.episode(model, support, page=page)
    scores, _ = score_episode(model, task, Solo())
    assert scores.logits[:, 1:].isfinite().all()
    assert scores.background is None or scores.background.isfinite().all()
    loss, gradients = toys.meta_gradient(model, task)
    assert loss.isfinite() and all(gradient.isfinite().all() for gradient in gradients.values())

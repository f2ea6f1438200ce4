"""Tiny models, and tasks whose words are letters: a and b are of one type, c and d of another."""

from dataclasses import replace
from itertools import groupby

import torch

from fsl.config.overrides import build
from fsl.data.document import Document, Entity, Page
from fsl.engine.evaluation import predict
from fsl.engine.model import Model
from fsl.engine.optimiser import OuterOptimiser
from fsl.episodes.episode import Episode, Example, types_of
from fsl.group import Solo, Team
from fsl.nn.inner_loop import trainable

TYPE_OF = {"a": "ab", "b": "ab", "c": "cd", "d": "cd", "e": "e", "f": "f"}
SUPPORT = ("x a b y c z", "y z c d x", "a z x C y a b")  # the second has no ab
QUERY = ("z a b x", "c y x a", "x y z", "y c d z A x", "a b z y c d")

FEW_STEPS = {
    "maml_proto": {"learner.inner_lr": 3e-4, "learner.detector_steps": 2, "learner.typer_steps": 2},
    "anil": {"learner.inner_steps": 3, "learner.inner_lr": 0.1},
    "anil_hc": {"learner.inner_steps": 3, "learner.inner_lr": 0.1},
    "reptile": {"learner.inner_steps": 4, "learner.inner_lr": 0.04},
    "reptile_hc": {"learner.inner_steps": 4, "learner.inner_lr": 0.04},
}


def tiny_model(encoder, name, values=None):
    """A new model without dropout."""
    plain = {"encoder.name": str(encoder), "encoder.dropout": 0, "precision": "fp32"}
    return Model.create(
        build({"learner.name": name} | plain | FEW_STEPS.get(name, {}) | (values or {}))
    )


def example(tokenizer, text, labels=("ab", "cd"), page=False):
    """Each run of one type's letters is an entity; in capitals, a masked one."""
    words, entities, masked, end = text.split(), [], [], 0
    for (label, capital), run in groupby(words, lambda w: (TYPE_OF.get(w.lower()), w.isupper())):
        start, end = end, end + len(list(run))
        if label in labels:
            (masked if capital else entities).append(Entity(start, end, label))
    document = Document.from_words(text, words, entities)
    return Example(on_a_page(document) if page else document, tokenizer.split(words), tuple(masked))


def on_a_page(document):
    """Four words to a line."""
    places = [divmod(word, 4) for word in range(len(document.offsets))]
    boxes = tuple((25 * x, 10 * y, 25 * x + 20, 10 * y + 8) for y, x in places)
    size = Page(100, 10 * (len(places) // 4 + 2))
    return replace(document, boxes=boxes, word_pages=(0,) * len(boxes), pages=(size,))


def episode(model, support=SUPPORT, query=QUERY, labels=("ab", "cd"), page=False, index=0):
    sets = (
        tuple(example(model.collator.tokenizer, text, labels, page) for text in texts)
        for texts in (support, query)
    )
    return Episode(index, types_of(labels), *sets)


def fit(model, task, steps, lr=2e-3):
    """Meta-train on one episode. Returns the loss at each step."""
    train = model.settings.train.model_copy(update={"steps": steps, "batch": 1, "lr": lr})
    optimiser = OuterOptimiser(model.learner, train, Team())
    return [optimiser.step(n, [model.collator.training_task(task, n)]) for n in range(steps)]


def entities(model, task):
    return [prediction.entities for prediction in predict(model, task, Solo())]


def weights(model):
    return {name: weight.clone() for name, weight in model.learner.state_dict().items()}


def gradients(module):
    return {
        name: torch.zeros_like(weight) if weight.grad is None else weight.grad.clone()
        for name, weight in trainable(module).items()
    }


def meta_gradient(model, task, group=None):
    """This worker's part of an episode's loss and gradients."""
    group = group or Solo()
    model.learner.zero_grad()
    share = model.collator.training_task(task.shard(group.rank, group.size), 0)
    return model.learner.backward(share, group), gradients(model.learner)


def assert_same_gradients(actual, expected):
    """Within rounding, on the scale of the largest one."""
    largest = max(float(gradient.abs().max()) for gradient in expected.values())
    assert largest > 1e-4
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4 * largest)


def assert_same_predictions(actual, expected):
    assert [p.entities for p in actual] == [p.entities for p in expected]
    assert [p.detected for p in actual] == [p.detected for p in expected]
    numbers = (
        [([e.score for e in p.entities], p.background or ()) for p in predictions]
        for predictions in (actual, expected)
    )
    torch.testing.assert_close(*numbers, rtol=2e-3, atol=2e-3)

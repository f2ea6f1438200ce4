"""Decoding, the cache of encodings, and awkward documents."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from fsl.data.document import Entity
from fsl.engine import encodings
from fsl.engine.evaluation import predict, predict_split, score_episode
from fsl.errors import TrainingError
from fsl.group import Solo, Team
from fsl.learners.base import Scores
from tests.learners import plain, toys

SUPERVISED = {"learner.inner_steps": 0}


def filler(words):
    return " ".join("xyz"[word % 3] for word in range(words))


@pytest.fixture(scope="module", params=["maml_proto", "contrast_proto"])
def reader(request, tiny_encoder):
    """A model that knows its letters at every place in its window of 14 words."""
    values = {"encoder.window": 16} | (SUPERVISED if request.param == "maml_proto" else {})
    model = toys.tiny_model(tiny_encoder, request.param, values)
    texts = [f"{filler(n)} a b {filler(12 - n)}" for n in range(13)]
    texts += [f"{filler(n)} c {filler(13 - n)}" for n in range(14)]
    texts += [f"{filler(n)} {last}" for n in range(1, 12, 2) for last in ("c", "a b")]
    toys.fit(model, toys.episode(model, texts[::2], texts[1::2]), 60)
    return model


def test_a_name_after_600_words_is_found_once_and_whole_wherever_windows_end(reader):
    starts = range(600, 614)
    query = [f"{filler(start)} a b {filler(20)}" for start in starts]
    support = [*toys.SUPPORT, filler(100)]  # background at every place in a window
    found = toys.entities(reader, toys.episode(reader, support, query))
    assert found == [(Entity(start, start + 2, "ab"),) for start in starts]


def test_a_total_that_ends_a_900_word_page_is_learnt_and_found(reader):
    page = f"{filler(899)} c"
    task = toys.episode(reader, ["x a b y", page], [page], page=True)
    assert toys.entities(reader, task) == [(Entity(899, 900, "cd"),)]


def test_an_empty_word_keeps_its_place_and_may_be_labelled(reader):
    task = toys.episode(reader, query=["x \u200b y c z"])
    assert Entity(3, 4, "cd") in toys.entities(reader, task)[0]

    (odd,) = task.query
    labelled = replace(odd, document=replace(odd.document, entities=(Entity(1, 2, "ab"),)))
    scores, _ = score_episode(reader, replace(task, support=(labelled, task.support[1])), Solo())
    assert scores.logits.isfinite().all() and scores.prototypes.isfinite().all()


@pytest.mark.parametrize("name", ["protonet", "protonet_eod", "contrast_proto", "anil_hc"])
def test_the_cache_encodes_each_document_once_and_predicts_the_same(tiny_encoder, name):
    model = toys.tiny_model(tiny_encoder, name)
    episodes = [
        toys.episode(model, query=[*toys.QUERY, toys.QUERY[0], ""]),
        toys.episode(model, toys.QUERY, toys.SUPPORT, ("cd",), index=1),
    ]
    expected = [predict(model, episode, Solo()) for episode in episodes]
    encoder, encode, seen = model.learner.encoder, model.learner.encoder.encode, Counter()
    encoder.encode = lambda batch, *rest: seen.update(batch.documents) or encode(batch, *rest)

    actual = predict_split(model, lambda *_: iter(episodes), "test", 2, Team())

    assert list(seen.values()) == [1] * 9
    assert encoder.stand_in is None
    for cached, uncached in zip(actual, expected, strict=True):
        toys.assert_same_predictions(cached, uncached)


@torch.no_grad()
def test_a_full_cache_stops_growing_and_still_answers(tiny_encoder, monkeypatch):
    monkeypatch.setattr(encodings, "MOST_BYTES", 1)
    model = toys.tiny_model(tiny_encoder, "protonet")
    task, encoder = toys.episode(model), model.learner.encoder
    cache = encodings.EncodingCache(encoder, model.collator)
    for examples in (task.support, task.query + task.support):
        batch = model.collator.batch(examples)
        torch.testing.assert_close(cache(batch), encoder(batch))
    assert len(cache.vectors) == len(task.support)


@pytest.mark.parametrize(
    ("name", "role"),
    [("maml_proto", "detector"), ("maml_proto", "typer"), ("contrast_proto", "encoder")],
)
def test_a_diverged_encoder_is_an_error_and_not_an_empty_prediction(tiny_encoder, name, role):
    model = toys.tiny_model(tiny_encoder, name)
    model.encoders[role].model.encoder.layer[0].output.dense.bias.data.fill_(torch.nan)
    with pytest.raises(TrainingError, match="Episode 0 scores NaN"):
        predict(model, toys.episode(model), Solo())


@pytest.mark.parametrize(("threshold", "kept"), [(2.5, [(0, 2, 1), (3, 4, 0)]), (6, [(0, 2, 1)])])
def test_a_detected_span_is_kept_if_it_is_near_a_prototype(tiny_encoder, threshold, kept):
    model = toys.tiny_model(tiny_encoder, "maml_proto", {"learner.threshold": threshold})
    query = model.collator.batch(toys.episode(model, query=["x x x x"]).query)
    tags = torch.eye(5)[["BIOES".index(tag) for tag in "BEOS"]]
    words = torch.tensor([[3.0, 0, 3, 0], [1, 0, 1, 0], [0, 0, 0, 9], [1, 1, 0, 0]])
    prototypes = torch.tensor([[0.5, 0.5, -0.5, -0.5], [1, -1, 1, -1]])  # similarities 5 and 10

    (decoded,) = model.learner.decode(Scores(tags, words, None, prototypes), query)

    assert [entity[:3] for entity in decoded.entities] == kept
    assert decoded.detected == [(0, 2), (3, 4)]


@pytest.mark.parametrize(("threshold", "classes"), [(None, [0, 2]), (0.5, [1, 2]), (0.2, [0, 0])])
def test_a_word_is_background_from_the_threshold_up(tiny_encoder, threshold, classes):
    model = toys.tiny_model(tiny_encoder, "anil_hc", {"learner.background_threshold": threshold})
    logits = torch.tensor([[0.4, 0.35, 0.25], [0.3, 0.1, 0.6]]).log()
    assert model.learner.classify(Scores(logits, logits)).tolist() == classes


@torch.no_grad()
def test_contrast_proto_takes_the_nearest_word_unless_far_from_every_type(tiny_encoder):
    raw = {"learner.threshold_factor": 0.6, "learner.temperature": None}
    model = toys.tiny_model(tiny_encoder, "contrast_proto", raw)
    task, encoder = toys.episode(model), model.learner.encoder
    known, classes = (
        t.numpy() for t in plain.labelled_words(model, encoder, task.support, task.labels)
    )

    def distance(word, examples):
        covariance = (np.cov(examples.T, ddof=0) + known.var(0).mean() * np.eye(len(word))) / 2
        return (word - examples.mean(0)) @ np.linalg.solve(covariance, word - examples.mean(0))

    def least(word):
        return min(distance(word, known[classes == kind]) for kind in (1, 2))

    left_out = [
        distance(known[i], known[(classes == classes[i]) & (np.arange(len(known)) != i)])
        for i in np.flatnonzero(classes)
    ]
    radius = max(np.quantile(left_out, 0.9), min(map(least, known[classes == 0])))
    words = encoder(model.collator.batch(task.query)).numpy()
    far, nearest = (
        np.array([least(w) / radius for w in words]),
        classes[(words @ known.T).argmax(1)],
    )

    scores, _ = score_episode(model, task, Solo())

    np.testing.assert_allclose(scores.background, far, rtol=1e-3)
    assert model.learner.classify(scores).tolist() == np.where(far >= 0.6, 0, nearest).tolist()
    assert 0 < (far[nearest > 0] >= 0.6).mean() < 1

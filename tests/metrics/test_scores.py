from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fsl.config.settings import EvalSettings
from fsl.data.document import Document, Entity
from fsl.data.tags import from_tags
from fsl.episodes.episode import Episode, Example, types_of
from fsl.metrics.prediction import Prediction
from fsl.metrics.summary import f1_interval, pooled_f1, summarise

LABELS = ("art-other", "event-other", "a/b")
tags = st.sampled_from(["O", *(f"{prefix}-{label}" for prefix in "BI" for label in LABELS)])
sentences = st.lists(
    st.lists(st.tuples(tags, tags), min_size=1, max_size=8), min_size=1, max_size=5
)


def outcome(gold, predicted, masked=(), **more):
    """An episode of one query sentence, from its gold and predicted tags."""
    gold, predicted = (t.split() if isinstance(t, str) else t for t in (gold, predicted))
    document = Document.from_words("d", ["word"] * len(gold), from_tags(gold))
    episode = Episode(0, types_of(LABELS), (), (Example(document, (), tuple(masked)),))
    return episode, [Prediction(tuple(from_tags(predicted)), **more)]


def scores(*outcomes, **options):
    return summarise(outcomes, EvalSettings(**options))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(sentences, st.booleans())
def test_scores_equal_seqevals(sentences, merge):
    from seqeval.metrics import classification_report

    gold, predicted = ([[pair[i] for pair in s] for s in sentences] for i in (0, 1))
    gold[0][0] = "B-a/b"  # seqeval's report needs an entity
    outcomes = list(map(outcome, gold, predicted))
    if merge:
        gold, predicted = (
            [[t.replace("B-", "I-") for t in s] for s in x] for x in (gold, predicted)
        )
    report = classification_report(gold, predicted, output_dict=True, zero_division=0)

    fast, slow = (scores(*outcomes, merge_adjacent=merge, scorer=s) for s in ("fast", "seqeval"))

    assert set(fast["per_type"]) == set(report) & set(LABELS)
    for name, ours in [("micro avg", fast), ("micro avg", slow), *fast["per_type"].items()]:
        expected = [report[name][key] for key in ("precision", "recall", "f1-score")]
        assert [ours[key] for key in ("precision", "recall", "f1")] == pytest.approx(expected)
    assert pooled_f1(outcomes, EvalSettings(merge_adjacent=merge)) == fast["f1"]


@pytest.mark.parametrize("scorer", ["fast", "seqeval"])
def test_types_that_end_alike_are_different_and_keep_their_names(scorer):
    result = scores(outcome("B-art-other", "B-event-other"), scorer=scorer)
    assert result["f1"] == 0 and list(result["per_type"]) == ["art-other", "event-other"]


def test_adjacent_entities_are_one_only_if_asked():
    joined = outcome("B-x B-x", "B-x I-x")
    assert (scores(joined)["f1"], scores(joined, merge_adjacent=True)["f1"]) == (0, 1)


@pytest.mark.parametrize("predicted", ["B-x O O", "B-x O B-x", "B-x O B-y"])
def test_a_masked_occurrence_is_neither_right_nor_wrong(predicted):
    assert scores(outcome("B-x O O", predicted, [Entity(2, 3, "x")]))["f1"] == 1


def test_episodes_are_pooled_and_not_averaged():
    result = scores(outcome("B-x", "B-x"), outcome("B-x B-x B-x", "O O O"), outcome("B-x", "O"))
    assert (result["precision"], result["recall"]) == (1, 1 / 5)
    assert (result["episodes"], result["distinct_documents"]) == (3, 2)


def test_the_detector_is_scored_without_types():
    result = scores(outcome("B-x O B-y", "B-y O O", detected=((0, 1), (1, 2), (2, 3))))
    assert result["f1"] == 0
    assert result["detector"] == pytest.approx({"precision": 2 / 3, "recall": 1, "f1": 0.8})


def test_auroc_is_the_share_of_rightly_ordered_pairs_of_unmasked_words():
    first = outcome("B-x O O O", "O O O O", [Entity(3, 4, "x")], background=(0.1, 0.5, 0.3, -9))
    second = outcome("B-x I-x O", "O O O", background=(0.3, 0.6, 0.9))
    pairs = [(a < b) + (a == b) / 2 for a in (0.1, 0.3, 0.6) for b in (0.5, 0.3, 0.9)]
    assert scores(first, second)["auroc"] == pytest.approx(sum(pairs) / len(pairs))


def test_auroc_is_absent_without_scores_or_without_background():
    assert scores(outcome("B-x O", "O O"))["auroc"] is None
    assert scores(outcome("B-x", "O", background=(0.5,)))["auroc"] is None


def test_the_interval_matches_the_binomial_one():
    # One gold and one predicted entity an episode make F1 the share of 400 coin flips.
    half_width = 1.96 * (0.5 * 0.5 / 400) ** 0.5
    interval = f1_interval(np.array([(1, 1, 1), (0, 1, 1)] * 200))
    assert interval == pytest.approx([0.5 - half_width, 0.5 + half_width], abs=0.006)


def test_the_fingerprint_sees_masks_but_not_ids_or_sub_tokens():
    episode, _ = outcome("B-x O", "O O")
    [example] = episode.query
    renamed = Example(replace(example.document, id="other"), ((1,), (2,)))
    masked = replace(example, masked=(Entity(1, 2, "x"),))
    assert replace(episode, query=(renamed,)).fingerprint() == episode.fingerprint()
    assert replace(episode, query=(masked,)).fingerprint() != episode.fingerprint()

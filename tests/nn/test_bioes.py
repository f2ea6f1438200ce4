import re
from itertools import product

import numpy as np
import pytest

from fsl.nn import bioes

LETTERS = "BIOES"
VALID = [
    [path for path in map("".join, product(LETTERS, repeat=n)) if re.fullmatch("(O|S|BI*E)*", path)]
    for n in range(7)
]


def best_by_trying_every_path(scores):
    path = max(
        VALID[len(scores)], key=lambda p: sum(scores[i, LETTERS.index(t)] for i, t in enumerate(p))
    )
    return [match.span() for match in re.finditer("S|BI*E", path)]


@pytest.mark.parametrize("seed", range(20))
def test_viterbi_finds_the_best_of_all_valid_paths_in_each_document(seed):
    random = np.random.default_rng(seed)
    scores = [random.normal(size=(length, 5)) for length in random.integers(0, 7, size=6)]
    assert bioes.best_spans(scores) == list(map(best_by_trying_every_path, scores))


def test_viterbi_takes_no_documents_or_only_empty_ones():
    assert bioes.best_spans([]) == []
    assert bioes.best_spans([np.zeros((0, 5))]) == [[]]


def test_the_tags_of_a_span_spell_bioes():
    spelt = ["".join(LETTERS[tag] for tag in bioes.span_tags(n)) for n in (1, 2, 4)]
    assert spelt == ["S", "BE", "BIIE"]

from dataclasses import replace

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fsl.data.document import Entity, Page
from fsl.nn.batch import IGNORE
from fsl.nn.collate import Collator, power_of_two
from fsl.nn.windows import windows
from tests.learners.toys import example


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(1, 8), st.integers(0, 9)), max_size=60), st.integers(8, 20))
def test_each_word_is_owned_once_by_a_window_that_fits_and_stays_on_its_page(words, capacity):
    lengths, pages = [length for length, _ in words], sorted(page // 4 for _, page in words)
    found = list(windows(lengths, pages, capacity))
    assert [word for window in found for word in window.owned] == list(range(len(words)))
    for window in found:
        assert set(window.owned) <= set(window.words)
        assert sum(lengths[word] for word in window.words) <= capacity
        assert len({pages[word] for word in window.words}) == 1


def test_words_at_a_cut_have_context_on_both_sides():
    for window in list(windows([1] * 600, (), 126))[1:-1]:
        assert window.owned.start - window.words.start >= 15
        assert window.words.stop - window.owned.stop >= 15


def test_each_word_points_at_its_first_sub_token_whatever_window_reads_it(tokenizer):
    texts = ["qq x zzz 7 " * 9, "", f"y {'k' * 40} \u200b w"]
    examples = [example(tokenizer, text) for text in texts]
    expected = [pieces[0] for e in examples for pieces in e.pieces]
    for collator in (Collator(tokenizer, 12, True), Collator(tokenizer, 12, False, power_of_two)):
        batch = collator.batch(examples)
        assert batch.tokens.flatten()[batch.first_tokens][: len(expected)].tolist() == expected
        assert batch.positions.max() < 12


def test_masked_words_and_padding_have_no_label(tokenizer):
    collator = Collator(tokenizer, 16, False, power_of_two)
    labels = collator.labels([example(tokenizer, t) for t in ("x A c", "a b")], ("ab", "cd"))
    assert labels.classes.tolist() == [0, IGNORE, 2, 1, 1, IGNORE, IGNORE, IGNORE]
    assert labels.document_mask.int().tolist() == [[1, 0, 1, 0], [1, 1, 0, 0]]


def test_boxes_are_shares_of_their_own_page(tokenizer):
    plain = example(tokenizer, "x y")
    pages = {"word_pages": (0, 1), "pages": (Page(100, 200), Page(50, 40))}
    document = replace(plain.document, boxes=((10, 20, 30, 40),) * 2, **pages)
    batch = Collator(tokenizer, 16, True).batch([replace(plain, document=document)])
    expected = torch.tensor([[0.1, 0.1, 0.3, 0.2], [0.2, 0.5, 0.6, 1.0]])
    torch.testing.assert_close(batch.boxes[0, batch.first_tokens], expected)


def test_the_encoders_input_ignores_how_words_are_grouped_into_entities(tokenizer):
    whole = example(tokenizer, "x a b c", page=True)
    apart = replace(whole.document, entities=(Entity(0, 2, "cd"), Entity(2, 3, "ab")))
    regrouped = replace(whole, document=apart, masked=(Entity(3, 4, "cd"),))
    first, second = (vars(Collator(tokenizer, 16, True).batch([e])) for e in (whole, regrouped))
    assert first.pop("documents") == second.pop("documents")
    torch.testing.assert_close(first, second, rtol=0, atol=0)

import pickle
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fsl.config.overrides import resolve
from fsl.episodes.benchmark import Benchmark
from fsl.episodes.rules import Greedy, Soft
from fsl.episodes.sampler import Protocol, Sampler
from fsl.errors import EpisodeError
from tests.data.helpers import corpus_of, documents_of, labelled

seeded = settings(derandomize=True, deadline=None, max_examples=40)
seeds, small = st.integers(0, 2**32), st.integers(1, 3)
# Any documents, after enough plain ones that an episode exists.
corpora = st.lists(st.text("ABCD", max_size=7), min_size=10, max_size=30).map(
    lambda mixed: corpus_of(*"ABCD" * 6, *mixed)
)


def held(examples):
    return Counter(entity.label for example in examples for entity in example.document.entities)


def assert_no_text_twice(episode):
    texts = [example.document.text for example in (*episode.support, *episode.query)]
    assert len(texts) == len(set(texts))


@seeded
@given(corpora, small, small, small, seeds)
def test_greedy_episodes_hold_k_to_2k_of_their_own_types_only(corpus, ways, k, query_k, seed):
    episode = Sampler(corpus, Protocol(Greedy(), ways, k, query_k), "test", seed)[0]
    originals = {document.id: document for document in documents_of(corpus)}
    assert len(set(episode.labels)) == ways
    assert_no_text_twice(episode)
    for examples, shots in ((episode.support, k), (episode.query, query_k)):
        assert set(held(examples)) == set(episode.labels)
        assert all(shots <= n <= 2 * shots for n in held(examples).values())
        for i, example in enumerate(examples):
            assert example.document == originals[example.document.id] and not example.masked
            assert any(held(examples[:i])[label] < shots for label in held([example]))


@seeded
@given(corpora, small, small, small, st.sampled_from([1, 1.5, 3]), seeds)
def test_soft_episodes_follow_the_rarest_type_and_mask_past_rho_k(
    corpus, ways, k, query_k, rho, seed
):
    episode = Sampler(corpus, Protocol(Soft(rho), ways, k, query_k), "test", seed)[0]
    originals = {document.id: document for document in documents_of(corpus)}
    assert_no_text_twice(episode)
    for examples, shots in ((episode.support, k), (episode.query, query_k)):
        seen = dict.fromkeys(episode.labels, 0)
        for example in examples:
            own = [e for e in originals[example.document.id].entities if e.label in seen]
            assert sorted((*example.document.entities, *example.masked)) == own
            assert min(seen[e.label] for e in own) == min(seen.values()) < shots
            for entity in own:
                seen[entity.label] += 1
        assert min(seen.values()) >= shots
        assert held(examples) == {label: min(n, int(rho * shots)) for label, n in seen.items()}


@settings(seeded, max_examples=15)
@given(corpora, st.sampled_from([Greedy(), Soft(2)]), seeds, st.permutations(range(5)))
def test_an_episode_depends_only_on_the_seed_and_its_index(corpus, rule, seed, order):
    sampler = Sampler(corpus, Protocol(rule, 3, 2, 1), "train", seed)
    elsewhere = pickle.loads(pickle.dumps(sampler))
    in_order = [sampler[index] for index in range(5)]
    assert [elsewhere[index] for index in order] == [in_order[index] for index in order]
    assert len({episode.fingerprint() for episode in in_order}) > 1
    reseeded = Sampler(corpus, sampler.protocol, "train", seed + 1)
    assert [reseeded[index] for index in range(5)] != in_order


def test_a_fixed_number_of_tasks_is_cycled():
    sampler = Sampler(corpus_of(*"ABCD" * 6), Protocol(Greedy(), 2, 1, 1), "train", 0, size=3)
    assert sampler[7] == replace(sampler[1], index=7)


def test_a_sentence_with_more_than_2k_of_a_type_is_never_drawn():
    sampler = Sampler(corpus_of("AAA", "A", "AA", "A"), Protocol(Greedy(), 1, 1, 1), "test", 0)
    drawn = {e.document.id for i in range(40) for e in (*sampler[i].support, *sampler[i].query)}
    assert drawn == {"d1", "d2", "d3"}


@pytest.mark.parametrize("rule", [Greedy(), Soft(3)])
def test_a_repeated_sentence_is_never_in_both_support_and_query(rule):
    corpus = corpus_of(*(labelled(name, "A") for name in "aaaaab"))
    for index in range(20):
        assert_no_text_twice(Sampler(corpus, Protocol(rule, 1, 1, 1), "test", 0)[index])


def test_other_training_types_can_be_masked_in_place_of_being_background():
    protocol = Protocol(Soft(3), 1, 1, 1, mask_others=True)
    episode = Sampler(corpus_of("ABC", "ABC").with_types("AB"), protocol, "train", 0)[0]
    assert {e.label for e in episode.support[0].masked} == {"A", "B"} - set(episode.labels)


def test_rho_k_is_not_rounded_down_by_binary_fractions():
    assert Soft(1.16).most_labelled(25) == 29


@pytest.mark.parametrize(
    ("scarce", "shots", "warning"),
    [
        (["AAA", "AAA"], 1, "'A' occurs 6 times in 2 documents (d0, d1), 0 outside"),
        (["A", "A", "A"], 5, "'A' occurs 3 times in 3 documents (d0, d1, d2); support and query"),
    ],
)
def test_a_scarce_type_is_left_out_with_its_counts(scarce, shots, warning, caplog):
    corpus = corpus_of(*scarce, *"B" * 10)
    sampler = Sampler(corpus, Protocol(Greedy(), 1, shots, shots), "test", 0)
    sampler.check()
    assert warning in caplog.text
    assert {sampler[index].labels for index in range(10)} == {("B",)}
    with pytest.raises(EpisodeError, match=r"1 usable types of 2\. 'A' occurs"):
        Sampler(corpus, Protocol(Greedy(), 2, shots, shots), "test", 0)


def test_five_ways_from_four_types_are_refused():
    with pytest.raises(EpisodeError, match=r"5-way 1-shot .* 4 usable types of 4"):
        Sampler(corpus_of(*"ABCD" * 3), Protocol(Greedy(), 5, 1, 1), "test", 0)


def test_sets_of_types_without_an_episode_are_redrawn_and_reported(caplog):
    sampler = Sampler(corpus_of("AB", "AB", "B", "B"), Protocol(Greedy(), 1, 1, 1), "test", 0)
    sampler.check()
    assert "redrawn" in caplog.text and ": A (" in caplog.text


def test_a_split_without_any_episode_is_refused_and_does_not_loop():
    sampler = Sampler(corpus_of("AB", "AB"), Protocol(Greedy(), 1, 1, 1), "test", 0)
    with pytest.raises(EpisodeError, match=r"\(d0, d1\).*episode.sampler=soft"):
        sampler.check()


def test_shards_divide_the_documents_and_may_be_empty():
    episode = Sampler(corpus_of(*"ABC" * 2), Protocol(Greedy(), 3, 1, 1), "test", 0)[0]
    assert [len(episode.shard(rank, 4).query) for rank in range(4)] == [1, 1, 1, 0]
    assert Counter(e for r in (0, 1) for e in episode.shard(r, 2).support) == Counter(
        episode.support
    )


def test_training_settings_leave_validation_and_test_episodes_alone():
    plain = resolve({"data.name": "sample_pages"})
    varied = resolve({"data.name": "sample_pages", "seed": 1, "episode.train_rho": 1})
    benchmark = Benchmark.load(plain, None, [])
    for split, same in (("train", False), ("validation", True), ("test", True)):
        one, other = (list(benchmark.stream(s, split, range(3))) for s in (plain, varied))
        assert (one == other) == same

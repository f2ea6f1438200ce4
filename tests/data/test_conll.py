import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fsl.data.catalog import read_documents
from fsl.data.sources import Source
from fsl.data.tags import from_tags
from fsl.errors import DataError
from tests.data.helpers import read, spans


def tagged(tags):
    return "".join(f"w{i}\t{tag}\n" for i, tag in enumerate(tags.split()))


@pytest.mark.parametrize(
    "tags",
    [
        "I-x I-x I-x B-x O I-y I-x",
        "B-x I-x I-x B-x O B-y B-x",
        "B-x I-x E-x S-x O S-y S-x",
        "B-x I-x L-x U-x O U-y U-x",
    ],
    ids=["IOB1", "IOB2", "BIOES", "BILOU"],
)
def test_every_scheme_gives_the_same_entities(tags):
    assert spans(read(tagged(tags))[0].entities) == [
        (0, 3, "x"),
        (3, 4, "x"),
        (5, 6, "y"),
        (6, 7, "x"),
    ]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("B-city B-city", [(0, 1, "city"), (1, 2, "city")]),
        ("city city", [(0, 2, "city")]),
        ("O O B-city", [(2, 3, "city")]),
        ("ORG ORG O EVENT", [(0, 2, "ORG"), (3, 4, "EVENT")]),
        ("B-person-artist/author O", [(0, 1, "person-artist/author")]),
        ("art-other event-other", [(0, 1, "art-other"), (1, 2, "event-other")]),
    ],
)
def test_worked_examples(tags, expected):
    assert spans(read(tagged(tags))[0].entities) == expected


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(["O", *(f"{p}-{t}" for p in "BIES" for t in ("a", "b-c"))])))
def test_any_tags_decode_as_seqeval_decodes_them(tags):
    from seqeval.metrics.sequence_labeling import get_entities

    assert spans(from_tags(tags)) == [(s, e + 1, label) for label, s, e in get_entities(tags)]


@pytest.mark.parametrize(
    "text",
    [
        "#\tO\nOslo\tB-city\n\nAnn\tB-person",
        "\ufeff#\tO\r\nOslo\tB-city\r\n\r\nAnn\tB-person\r\n",
        "#  SYM  O\nOslo NNP B-city \n \t\n\nAnn NNP B-person\n\n\n",
        "-DOCSTART- -X- O\n\n# sent_id = 1\n# O\nOslo B-city\n\n# sent_id = 2\nAnn B-person\n",
    ],
    ids=["no last newline", "Windows", "spaces and more columns", "markers and comments"],
)
def test_the_way_a_file_is_typed_changes_nothing(text):
    assert [(d.words, spans(d.entities)) for d in read(text)] == [
        (["#", "Oslo"], [(1, 2, "city")]),
        (["Ann"], [(0, 1, "person")]),
    ]


def test_a_column_of_chunk_tags_is_not_taken_for_the_entities():
    [document] = read("Ann B-NP person\nLee I-NP person\nleft B-VP O\n")
    assert spans(document.entities) == [(0, 2, "person")]


def test_invisible_words_keep_their_place():
    [document] = read("Ann\tO\n\u200b\tO\nOslo\tB-city\na\u2028b\tO\n")
    assert document.words == ["Ann", "\u200b", "Oslo", "a\u2028b"]
    assert spans(document.entities) == [(2, 3, "city")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\tO\nb\n", "line 2: expected 2 columns"),
        ("a O\n\nb c O\n", "line 3: expected 2 columns"),
        ("word\n", "line 1: expected a word and its tag"),
        (tagged("B-x O x"), "line 3: the tag 'x' has no prefix"),
        (tagged("O B I"), "line 2: .*'B'"),
        (tagged("O B_x I_x"), "line 2: .*'B_x'"),
        (tagged("O x-B x-I"), "line 2: .*'x-B'"),
        (tagged("o b-x i-x"), "line 2: .*'b-x'"),
        (tagged("x 0 0"), "line 2: .*'0'"),
        ("1\tAnn\tB-x\n2\tis\tO\n\n1\tOslo\tB-y\n", "line 1: .*numbers the words"),
        ("# global.columns = FORM NER LEMMA\nAnn\tB-x\tann\n", "line 1: .*FORM NER LEMMA"),
        ("B-x\tAnn\nO\tis\n", "line 1: the tags are in column 1"),
        ("Ann\tx\tseen\nis\tO\tseen\n", "line 1: the tags are in column 2, .*'seen'"),
        ('"Ann"\t"B-x"\n"is"\t"O"\n', 'line 1: the tag "B-x" is in quotes'),
        ("Token\tner_tags\nAnn\tx\nis\tO\n", "line 1: this is a header"),
    ],
)
def test_a_malformed_file_is_refused_by_file_and_line(text, message):
    with pytest.raises(DataError, match=f"in.conll, {message}"):
        read(text)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused(encoding):
    word = "Tromsø" if encoding == "latin-1" else "Oslo"
    with pytest.raises(DataError, match=r"in.conll, line \d: not UTF-8"):
        list(read_documents([Source("in.conll", f"to\tO\n{word}\tcity".encode(encoding))]))


@pytest.mark.parametrize(
    ("name", "sentences", "mentions"),
    [
        ("gum/gum-test.conll", 1000, 3439),
        ("wnut17/wnut17train.conll", 3394, 1975),
        ("formats/conll/wikigold.head.conll.txt", 145, 280),
        ("formats/conll/ncbi-disease-iobes.devel.head.tsv", 95, 89),
    ],
)
def test_real_files_give_their_known_counts(real_data, name, sentences, mentions):
    if not (real_data / name).exists():
        pytest.skip(f"FSL_DATA has no {name}")
    documents = list(read_documents([Source.open(real_data / name)]))
    assert (len(documents), sum(len(d.entities) for d in documents)) == (sentences, mentions)

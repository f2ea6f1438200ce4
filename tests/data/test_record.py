import pytest

from fsl.data.document import Document
from fsl.data.record import to_record
from fsl.errors import DataError
from tests.data.helpers import jsonl, read, read_record, spans

PAGE = {"id": "p", "words": ["TOTAL"], "boxes": [[1, 1, 2, 2]], "width": 1200, "height": 100}


def at(start, end, label="x", **more):
    return {"start": start, "end": end, "label": label} | more


def words_at(start, end, label="x", **more):
    return {"word_start": start, "word_end": end, "label": label} | more


def test_an_entity_in_raw_text_has_no_comma_and_its_offsets_slice_it_out():
    document = read_record(text="Ann Lee, a nurse.", entities=[at(0, 7, "person")])
    assert document.words == ["Ann", "Lee", ",", "a", "nurse", "."]
    assert to_record(document)["entities"] == [
        at(0, 7, "person", text="Ann Lee", word_start=0, word_end=2)
    ]


def test_words_keep_their_accents_and_han_is_split_by_character():
    text = "Cafe\u0301 在北京 👩‍⚕️"
    assert Document.from_text("", text).words == ["Cafe\u0301", "在", "北", "京", "👩‍⚕️"]


def test_an_empty_document_keeps_its_place():
    documents = read(jsonl({"text": text} for text in ("Oslo", "", "Ann is here")), "in.jsonl")
    assert [(d.id, len(d.words)) for d in documents] == [("in:1", 1), ("in:2", 0), ("in:3", 3)]


def test_records_are_recognised_whatever_the_file_is_called():
    assert read('\n{"text": "Oslo"}\n', "in.txt")[0].words == ["Oslo"]


@pytest.mark.parametrize(
    "record",
    [
        {"text": " We  flew\nto Oslo.", "entities": [at(13, 17)]},
        {"words": ["Ann", "", "New York"], "entities": [words_at(1, 2), words_at(2, 3)]},
        PAGE | {"entities": [words_at(0, 1)]},
        {
            "words": ["a", "b"],
            "boxes": [[0, 0, 1, 1], [1, 1, 2, 2.5]],
            "pages": [{"width": 2, "height": 2}, {"width": 3, "height": 3}],
            "word_pages": [0, 1],
            "entities": [words_at(0, 2)],
        },
    ],
)
def test_a_written_record_reads_back_as_the_same_document(record):
    document = read_record(**record)
    assert read_record(**to_record(document)) == document


def test_an_entity_on_a_page_has_the_box_around_its_words():
    page = PAGE | {"words": ["a", "b"], "boxes": [[1, 5, 2, 6], [3, 4, 9, 5]]}
    [entity] = to_record(read_record(**page, entities=[words_at(0, 2)]))["entities"]
    assert (entity["box"], entity["page"]) == ([1, 4, 9, 6], 0)


def test_repairs_are_counted(caplog):
    entities = [at(0, 2), at(4, 8, "y"), at(5, 8, "y")]
    document = read_record(text="Oslo Ann", entities=entities)
    assert spans(document.entities) == [(0, 1, "x"), (1, 2, "y")]
    assert "Entities moved to word boundaries: 2, the first at in.jsonl, line 1" in caplog.text
    assert "Repeated entities taken once: 1" in caplog.text


def test_a_small_overshoot_is_clipped_and_counted(caplog):
    assert read_record(**PAGE | {"boxes": [[-3, 10, 1204, 40]]}).boxes == ((0, 10, 1200, 40),)
    assert "Boxes clipped to their page: 1" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"boxes": [[9, 1, 2, 2]]}, r"page 0, word 0 \('TOTAL'\): the box"),
        ({"boxes": [[1, 1, 2]]}, r"page 0, word 0 \('TOTAL'\): the box"),
        ({"boxes": [[1, 1, 2, 900]]}, "page 0, word 0 .* far outside"),
        ({"boxes": [[1, 1, 2, float("nan")]]}, "boxes.0.3"),
        ({"boxes": []}, "1 words but 0 boxes"),
        ({"width": 0}, "page 0: the size is 0 by 100"),
        ({"height": None}, "need a page size"),
        ({"word_pages": [1]}, "page 1, word 0"),
    ],
)
def test_a_broken_page_is_refused_by_name(change, message):
    with pytest.raises(DataError, match=rf"in.jsonl, line 1 \(document 'p'\).*{message}"):
        read_record(**PAGE | change)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "a"', "not valid JSON"),
        ("[1]", "not a JSON object"),
        ("[" * 100_000, "nested too deeply"),
        ('{"text": "a", "id": ' + "1" * 5000 + "}", "not valid JSON"),
        ('{"text": "half \\ud83d"}', "text"),
        ('{"sentence": "a"}', 'needs "text" or "words"'),
        ({"text": "a b", "words": ["b", "a"]}, "word 1"),
        ({"text": "a", "entities": [at(0, 2)]}, "characters 0 to 2 are not a span"),
        ({"text": "a b", "entities": [at(1, 2)]}, "hold no word"),
        ({"text": "a b", "entities": [at(0, 1, text="b")]}, "its offsets give 'a'"),
        ({"text": "a b", "entities": [at(0, 3), at(2, 3, "y")]}, "cannot overlap"),
        ({"text": "a", "entities": [{"label": "x"}]}, 'give "start" and "end"'),
        ({"text": "it's Oslo", "entities": [words_at(1, 2)]}, 'word offsets need "words"'),
        ({"words": ["a"], "entities": [words_at(0, 0)]}, "words 0 to 0 are not a span"),
        ({"words": ["a", "b"], "entities": [at(0, 1) | words_at(1, 2)]}, "disagree"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_record_is_refused_by_file_and_line(line, message):
    text = '{"text": "fine"}\n\n' + (line if isinstance(line, str) else jsonl([line]))
    with pytest.raises(DataError, match=f"in.jsonl, line 3.*{message}"):
        read(text, "in.jsonl")

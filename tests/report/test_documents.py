import pytest

from fsl.data.document import Document, Entity
from fsl.metrics.prediction import Prediction
from fsl.report.comparisons import select
from tests.report.helpers import episode_of, on_pages, report, sentence, text_of


def marks(page, side):
    found = page.findall(f".//*[@class='line {side}']//mark")
    return [(mark.text, mark.get("class"), mark.get("data-tag").strip()) for mark in found]


def boxed(drawing):
    """For each rectangle, its title and the words whose middles lie inside it."""
    words = [
        (float(t.get("x")) + float(t.get("textlength")) / 2, float(t.get("y")), t.text)
        for t in drawing.findall("text")
    ]
    found = []
    for group in drawing.findall("g"):
        for rect in group.findall("rect"):
            left, top, width, height = (float(rect.get(k)) for k in ("x", "y", "width", "height"))
            inside = [w for x, y, w in words if 0 < x - left < width and 0 < y - top < height]
            found.append((group.find("title").text, inside))
    return found


def test_a_sentence_keeps_its_text_and_marks_what_the_scorer_counted(tmp_path):
    text = "Ann  flew\nto New York, then Rome."
    document = Document.from_text("d", text, [Entity(0, 1, "a"), Entity(3, 5, "b")])
    predicted = (Entity(0, 1, "a", 0.9), Entity(3, 4, "b"), Entity(7, 8, "a"))
    episode = episode_of(document, masked=[Entity(7, 8, "b")])

    page = report(tmp_path, [(episode, [Prediction(predicted)])])

    both, masked = ("Ann", "correct", "✓ a"), ("Rome", "masked", "b, not scored")
    assert marks(page, "gold") == [both, ("New York", "missed", "✗ b"), masked]
    assert marks(page, "predicted") == [both, ("New", "wrong", "✗ b"), masked]
    assert ["".join(p.itertext()) for p in page.findall(".//p[@class='text']")] == [text, text]


@pytest.mark.parametrize(("merge", "kinds"), [(True, ["correct"]), (False, ["missed", "missed"])])
def test_adjacent_entities_are_merged_only_if_the_scores_merge_them(tmp_path, merge, kinds):
    episode = episode_of(sentence("u v", Entity(0, 1, "a"), Entity(1, 2, "a")))
    outcomes = [(episode, [Prediction((Entity(0, 2, "a"),))])]

    page = report(tmp_path, outcomes, values={"eval.merge_adjacent": merge})

    assert [kind for _, kind, _ in marks(page, "gold")] == kinds


@pytest.mark.parametrize("unit", [1, 1e-3, 1e4])
def test_every_page_is_drawn_and_boxes_cover_just_their_own_words(tmp_path, unit):
    places = [(0, 0), (50, 0), (100, 0), (0, 20), (50, 20), (100, 0)]
    document = on_pages(
        sentence("Item iced green tea 9.50 cake", Entity(1, 4, "b")),
        [tuple(unit * v for v in (x, y, x + 45, y + 10)) for x, y in places],
        word_pages=[0, 0, 0, 0, 2, 2],
        pages=3,
        size=(200 * unit, 100 * unit),
    )
    episode = episode_of(document, masked=[Entity(5, 6, "b")])

    page = report(tmp_path, [(episode, [Prediction((Entity(3, 5, "a"),))])])

    masked = ("b: masked, not scored", ["cake"])
    assert [boxed(svg) for svg in page.findall(".//*[@class='gold']/svg")] == [
        [("b: missed", ["iced", "green"]), ("b: missed", ["tea"])],
        [masked],
    ]
    assert [boxed(svg) for svg in page.findall(".//*[@class='predicted']/svg")] == [
        [("a: wrong", ["tea"])],
        [("a: wrong", ["9.50"]), masked],
    ]
    assert page.find(".//*[@class='badge missed']/text").text == "2"
    assert "No words on page 2 of 3" in text_of(page)


def test_a_word_whose_box_is_a_point_is_still_drawn(tmp_path):
    document = on_pages(sentence("dot", Entity(0, 1, "a")), [(5, 5, 5, 5)])

    word = report(tmp_path, [(episode_of(document), [Prediction(())])]).find(".//svg/text")

    assert word.text == "dot" and float(word.get("font-size")) > 0


def test_the_documents_shown_are_distinct_and_run_from_best_to_worst():
    gold = (Entity(0, 1, "a"),)
    outcomes = [
        (episode_of(sentence("u v", *gold, id=str(i // 2))), [Prediction(gold if i >= 60 else ())])
        for i in range(200)
    ]

    selection = select(outcomes, merge_adjacent=False)

    assert selection.candidates == 100
    assert [shown.f1 for shown in selection.shown] == [1] * 7 + [0] * 3

import subprocess
import sys

import numpy as np
import pytest

from fsl.config.overrides import resolve
from fsl.data.document import Entity
from fsl.episodes.benchmark import Benchmark
from fsl.errors import RunError
from fsl.metrics.embedding import TaskEmbedding
from fsl.metrics.prediction import Prediction
from fsl.metrics.summary import summarise
from fsl.report import write_report
from tests.report.helpers import (
    clustered,
    episode_of,
    images,
    on_pages,
    parse,
    report,
    rows,
    section,
    sentence,
    text_of,
)

# One of three gold entities is found, by one of two predictions.
DOCUMENT = sentence("u v w x y z", Entity(0, 1, "a"), Entity(2, 3, "a"), Entity(4, 5, "b"))
PREDICTION = Prediction(
    (Entity(0, 1, "a"), Entity(2, 3, "b")), (0, 3, 1, 4, 3.5, 5), ((0, 1), (2, 3))
)
OUTCOMES = [(episode_of(DOCUMENT), [PREDICTION])]
EMBEDDING = TaskEmbedding(0, *clustered([0, -1, 0, -1, 1, -1]))


def test_scores_are_shown_under_their_own_names(tmp_path):
    page = report(tmp_path, OUTCOMES, f1_interval=[0.25, 0.75], fingerprint="abc123")

    cards = {text_of(c.find("dt")): text_of(c.find(".//b")) for c in page.find(".//dl")}
    assert cards == {
        "F1": "0.400",
        "Precision": "0.500",
        "Recall": "0.333",
        "AUROC": "0.889",
        "Detector F1": "0.800",
    }
    assert "95% interval 0.250–0.750" in text_of(section(page, "scores"))
    assert "P 1.000, R 0.667" in text_of(section(page, "scores"))
    assert rows(section(page, "types"))[0][:5] == ["a", "2", "1.000", "0.500", "0.667"]
    assert "area 0.889" in text_of(section(page, "plots"))
    counts = text_of(section(page, "counts"))
    assert "1 test episode · 1 distinct query document" in counts and "abc123" in counts
    assert section(page, "trials") is None


def test_a_sweep_ranks_its_trials_and_shows_the_winning_settings(tmp_path):
    ends = [("failed", None), ("pruned", 0.9), ("complete", 0.0), ("complete", 0.5)]
    trials = [
        {"number": n, "params": {"train.steps": 70 + n}, "state": state, "value": value}
        | {"step": None, "error": "<b>no memory" if state == "failed" else None}
        for n, (state, value) in enumerate(ends)
    ]

    page = report(tmp_path, OUTCOMES, trials=trials, best=trials[3])

    assert rows(section(page, "trials")) == [
        ["3", "best", "–", "0.500", "", "73"],
        ["2", "complete", "–", "0.000", "", "72"],
        ["1", "pruned", "–", "0.900", "", "71"],
        ["0", "failed", "–", "–", "", "70"],
        ["", "<b>no memory"],
    ]
    settings = {key: value for key, value, _ in rows(section(page, "settings"))}
    assert settings.keys() == resolve({}).flat().keys()
    assert settings["train.steps"] == "73"


@pytest.mark.parametrize("data", ["sample", "sample_pages"])
def test_a_report_of_sampled_episodes_needs_no_other_file(tmp_path, data):
    settings = resolve({"data.name": data})
    episodes = list(Benchmark.load(settings, None, ["test"]).stream(settings, "test", range(4)))
    outcomes = [
        (e, [Prediction(x.document.entities, range(len(x.document.offsets))) for x in e.query])
        for e in episodes
    ]
    words = sum(len(example.document.offsets) for example in episodes[2].query)
    embedding = TaskEmbedding(2, clustered([0] * words)[0], None)

    page = report(tmp_path, outcomes, embedding, {"data.name": data})

    assert len(images(page)) == 3
    assert page.find(".//article//svg" if data == "sample_pages" else ".//article//mark").attrib
    for element in (e for tree in (page, *images(page)) for e in tree.iter()):
        assert element.tag not in ("script", "link", "iframe")
        for name, value in element.attrib.items():
            assert not name.endswith(("src", "href")) or value.startswith(("#", "data:"))
    assert "url(" not in page.find(".//style").text


@pytest.mark.parametrize("form", [lambda document: document, on_pages], ids=["text", "pages"])
@pytest.mark.parametrize(
    ("odd", "shown"),
    [
        ("</svg><script>alert(1)</script>", None),
        ("\"onclick='x'&amp;<!--", None),
        (r"$\frac{$_{{7*7}}%s", None),
        ("東京😀می\u200cروم", None),
        ("a\x00\x1b\x85\u202e\ud800", r"a\x00\x1b\x85\u202e\ud800"),
    ],
    ids=["tags", "quotes", "maths", "scripts", "controls"],
)
def test_words_labels_and_ids_stay_text(tmp_path, form, odd, shown):
    def write(string):
        entities = (Entity(0, 1, string),)
        document = form(sentence(f"{string} v w x y z", *entities, id=string))
        outcomes = [(episode_of(document, labels=(string, "b")), [Prediction(entities)])]
        result = summarise(OUTCOMES, resolve({}).eval)
        result["per_type"] = {string: result["per_type"]["a"]}
        write_report(tmp_path / "report.html", result, outcomes, EMBEDDING, resolve({}))
        return parse(tmp_path / "report.html")

    plain, page, shown = write("plain"), write(odd), shown or odd

    assert [(e.tag, e.keys()) for e in page.iter()] == [(e.tag, e.keys()) for e in plain.iter()]
    assert text_of(page) == text_of(plain).replace("plain", shown)
    assert text_of(page).count(shown) >= 5  # type table, legend, id, gold, predicted


@pytest.mark.parametrize(
    ("document", "prediction", "plots"),
    [
        (DOCUMENT, Prediction(()), 2),
        (sentence("u v", Entity(0, 1, "a")), Prediction((), (0, 1)), 1),
        (sentence("u v w x", Entity(0, 4, "a")), Prediction((), (0, 1, 2, 3)), 2),
        (sentence("u v w x"), Prediction((), (0, 1, 2, 3)), 2),
        (sentence(""), Prediction((), ()), 0),
        (on_pages(sentence("")), Prediction((), ()), 0),
    ],
    ids=["nothing predicted", "two words", "no background", "no entity", "empty", "empty page"],
)
def test_an_odd_run_gets_the_plots_it_can_have_and_a_reason_for_the_rest(
    tmp_path, document, prediction, plots
):
    embedding = TaskEmbedding(0, np.zeros((len(document.offsets), 1)), np.zeros((2, 1)))

    page = report(tmp_path, [(episode_of(document), [prediction])], embedding)

    assert len(images(page)) == plots
    assert ("No ROC curve" in text_of(page)) == (plots != 1)
    assert ("No t-SNE" in text_of(page)) == (plots != 2)


def test_a_large_run_gives_a_small_file_that_says_what_it_left_out(tmp_path):
    random = np.random.default_rng(0)
    outcomes = [
        (
            episode_of(sentence("word " * 199 + "end", Entity(0, 90, "a"), id=str(i)), index=i),
            [Prediction((), random.normal(size=200))],
        )
        for i in range(5000)
    ]
    outcomes[0] = episode_of(sentence("word " * 100_000 + "end")), [Prediction(())]

    result = summarise(OUTCOMES, resolve({}).eval) | {"episodes": 5000}
    write_report(tmp_path / "report.html", result, outcomes, None, resolve({}))

    assert (tmp_path / "report.html").stat().st_size < 700_000
    text = text_of(parse(tmp_path / "report.html"))
    assert "the first 200 of 4,999 tasks" in text
    assert "over 20,000 characters: 1 document" in text


def test_the_same_run_gives_the_same_bytes(tmp_path):
    for name in "ab":
        report(tmp_path / name, OUTCOMES, EMBEDDING)

    assert (tmp_path / "a/report.html").read_bytes() == (tmp_path / "b/report.html").read_bytes()


def test_a_failed_write_is_reported_and_leaves_no_scratch_file(tmp_path):
    (tmp_path / "report.html").mkdir()

    with pytest.raises(RunError, match="Cannot write"):
        report(tmp_path, OUTCOMES)

    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_the_report_imports_neither_torch_nor_pyplot():
    code = "import sys, fsl.report; assert not {'torch', 'matplotlib.pyplot'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

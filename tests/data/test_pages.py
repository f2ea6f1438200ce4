import json
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fsl.config.overrides import resolve
from fsl.config.settings import DataSettings
from fsl.data.catalog import load_splits
from fsl.data.fewvex import load_pages
from fsl.episodes.benchmark import SPLITS, Benchmark
from fsl.errors import DataError
from tests.data.helpers import documents_of, lay_out, spans

SIZE = {"width": 200, "height": 100}
PNG = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", 200, 100)
CORD = "CORD/train/json/receipt_00007.json"
CORD_R = "CORD-r/jsons/train_0007.json"
FORM = "dataset/training_data/annotations/01.json"
IMAGE = "dataset/training_data/images/01.png"


def receipt(sub_name="menu.sub_nm", size=SIZE, left=10, split="train"):
    tilted = {"x1": 12, "y1": 5, "x2": 40, "y2": 7, "x3": 38, "y3": 20, "x4": left, "y4": 18}
    lines = [("menu.price", ["9.50"]), ("menu.nm", [""]), (sub_name, ["Less", "ice"])]
    valid = [{"category": c, "words": [{"text": t, "quad": tilted} for t in ts]} for c, ts in lines]
    meta = {"split": split, "image_id": 7, "image_size": size}
    return json.dumps({"valid_line": valid, "meta": meta})


def scanned(segments, entities, size=SIZE, top=0):
    """CORD-r's JSON. Character i spans x = i to i + 1, and ids run on across segments."""
    ids = iter(range(1000))
    document = [
        {"words": [{"id": (i := next(ids)), "text": c, "box": [i, top, i + 1, 9]} for c in text]}
        for text in segments
    ]
    labels = [{"label": label, "word_idx": list(own)} for label, own in entities]
    return json.dumps({"img": size, "document": document, "label_entities": labels})


def form(box=(1, 2, 3, 4)):
    fields = [("other", ["Fax"]), ("question", ["Full", " ", "name"]), ("answer", ["Ann Lee"])]
    entities = [
        {"label": label, "box": [0, 0, 99, 99], "words": [{"text": t, "box": box} for t in texts]}
        for label, texts in fields
    ]
    return json.dumps({"form": entities})


def load(name, root, files, archive=None):
    return documents_of(load_pages(name, lay_out(root, files, archive), None))


@pytest.mark.parametrize("archive", [None, "CORD.zip", "CORD.tar.gz"])
@pytest.mark.parametrize("sub_name", ["menu.sub_nm", "menu.sub.nm"])
def test_cord_is_read_in_its_own_order_under_the_first_names(tmp_path, archive, sub_name, caplog):
    [document] = load("cord", tmp_path, {CORD: receipt(sub_name)}, archive)
    assert (document.id, document.words) == ("cord/train_0007", ["9.50", "Less", "ice"])
    assert spans(document.entities) == [(0, 1, "menu.price"), (1, 3, "menu.sub_nm")]
    assert (document.boxes[0], document.pages) == ((10, 5, 40, 20), ((200, 100),))
    assert "Empty words dropped: 1" in caplog.text
    assert "holds 1 documents of CORD, which has 1,000" in caplog.text


def test_cords_parquet_gives_the_same_documents_as_its_json(tmp_path):
    files = {CORD: receipt(), CORD.replace("train", "test"): receipt(split="test")}
    rows = [receipt("menu.sub.nm"), json.dumps(json.loads(receipt(split="test")), indent=1)]
    table = pa.table({"image": [b"", b""], "ground_truth": rows})
    for folder, content in (("cord-v2/data", table), ("records", pa.table({"other": [1]}))):
        (tmp_path / "v2" / folder).mkdir(parents=True)
        pq.write_table(content, tmp_path / "v2" / folder / "train-00000-of-00004-b4aa.parquet")
    assert load("cord", tmp_path / "v2", {}) == load("cord", tmp_path / "v1", files)


def test_funsd_takes_word_boxes_and_its_size_from_the_image(tmp_path):
    files = {FORM: form(), IMAGE: PNG, f"__MACOSX/{FORM.replace('01', '._01')}": b"\0"}
    [document] = load("funsd", tmp_path, files, "dataset.zip")
    assert (document.id, document.words) == ("funsd/01", ["Fax", "Full", "name", "Ann Lee"])
    assert spans(document.entities) == [(1, 3, "question"), (3, 4, "answer")]
    assert (set(document.boxes), document.pages) == ({(1, 2, 3, 4)}, ((200, 100),))


@pytest.mark.parametrize(
    ("entities", "expected", "repair"),
    [
        ([("menu.sub.nm", range(9))], [(0, 2, "menu.sub_nm")], None),
        ([("a", [12, 13, 14, 9, 10, 11])], [(2, 4, "a")], None),
        ([("a", range(5)), ("a", range(6, 9))], [(0, 1, "a"), (1, 2, "a")], None),
        ([("a", [6, 7, 8, 12, 13, 14])], [(1, 2, "a"), (3, 4, "a")], "split into runs of words: 1"),
        ([("a", range(2, 9))], [(0, 2, "a")], "moved to word boundaries: 1"),
        ([("a", [0, 1]), ("b", [2, 3, 4])], [(0, 1, "b")], "having no word of their own: 1"),
    ],
)
def test_cord_rs_labels_are_fitted_to_words_that_they_never_change(
    tmp_path, entities, expected, repair, caplog
):
    [document] = load("cord_r", tmp_path, {CORD_R: scanned(["2xHot tea", "4.5", "pot"], entities)})
    assert document.words == ["2xHot", "tea", "4.5", "pot"]
    assert document.boxes == ((0, 0, 5, 9), (6, 0, 9, 9), (9, 0, 12, 9), (12, 0, 15, 9))
    assert spans(document.entities) == expected
    assert repair in caplog.text if repair else "Entities" not in caplog.text


@pytest.mark.parametrize(
    ("name", "files", "message"),
    [
        ("cord", {CORD: receipt(left=-900)}, r"00007.json, page 0, word 0 \('9.50'\).*far outside"),
        ("cord", {CORD: receipt(size={"width": 0, "height": 9})}, "00007.json.*size is 0 by 9"),
        ("cord", {CORD: receipt(size={})}, "00007.json: .*image_size.width"),
        ("cord", {CORD: form()}, "00007.json: not a CORD receipt"),
        ("cord", {CORD: receipt()[:50]}, "00007.json, line 1, .*not valid JSON"),
        ("cord", {CORD: receipt(), CORD.replace("7", "8"): receipt()}, "00008.json: .*already"),
        ("cord", {"cord/test-00000-of-00001.parquet": "no"}, "00001.parquet is not CORD's"),
        ("cord", {CORD_R: scanned(["a"], [])}, "holds no CORD.*github.com/clovaai/cord"),
        ("cord_r", {CORD_R: scanned(["ab"], [], top=20)}, "0007.json, character 0: the box"),
        ("cord_r", {CORD_R: scanned(["a"], [], {"width": 0, "height": 9})}, "0007.json: the size"),
        ("cord_r", {CORD_R: scanned(["a"], [("x", [5])])}, "0007.json: .*character 5"),
        ("cord_r", {CORD_R: receipt()}, "0007.json: not a CORD-r receipt"),
        ("funsd", {FORM: form([3, 2, 1, 4]), IMAGE: PNG}, r"01.json, page 0, word 0 \('Fax'\)"),
        ("funsd", {FORM: form()}, "01.json: the page has no size.*images/01.png"),
        ("funsd", {FORM: form(), IMAGE: PNG[:20]}, "01.png is not a PNG"),
        ("funsd", {FORM: receipt(), IMAGE: PNG}, "01.json: not a FUNSD form"),
    ],
)
def test_bad_input_is_refused_by_document(tmp_path, name, files, message):
    with pytest.raises(DataError, match=message):
        load(name, tmp_path, files)


@pytest.mark.parametrize("name", ["fewvex_s", "fewvex_m", "fewvex_ocr", "cord", "cord_r", "funsd"])
def test_without_a_root_the_error_says_where_to_get_the_corpus(name):
    with pytest.raises(DataError, match=r"https://.*set data\.root"):
        load_splits(DataSettings(name=name), None)


def test_a_benchmark_is_refused_on_a_corpus_that_lacks_its_types(tmp_path):
    with pytest.raises(DataError, match=r"lack: menu\.cnt"):
        load_splits(DataSettings(name="fewvex_s", root=lay_out(tmp_path, {CORD: receipt()})), None)


def test_the_real_corpora_have_their_known_counts(real_data, caplog):
    cord, funsd, ocr = (load_pages(name, real_data, None) for name in ("cord", "funsd", "cord_r"))
    words = [sum(len(d.offsets) for d in documents_of(corpus)) for corpus in (cord, funsd)]
    assert words == [23_913 - 1, 31_485 - 890]  # less the empty ones
    assert (len(cord), len(cord.types), cord.counts.sum()) == (1000, 30, 13_690 - 1)
    assert cord.document_counts()["menu.price"] == 997
    assert (len(funsd), funsd.types) == (199, ("answer", "header", "question"))
    assert len(ocr) == 1000 and set(ocr.types) <= set(cord.types)
    assert "Boxes clipped to their page: 19" in caplog.text

    splits = load_splits(DataSettings(name="fewvex_s", root=real_data, hold_out=False), None)
    common = {label for label, receipts in cord.document_counts().items() if receipts >= 6}
    assert {*splits.train.types, *splits.test.types} == common


@pytest.mark.parametrize(
    ("name", "base", "novel", "shapes"),
    [
        ("fewvex_s", 18, 5, [(4, 1), (4, 4), (5, 2)]),
        ("fewvex_ocr", 18, 5, [(4, 1), (4, 4), (5, 2)]),
        ("fewvex_m", 20, 6, [(4, 2)]),
    ],
)
def test_every_setting_of_the_paper_can_be_sampled(real_data, name, base, novel, shapes):
    values = {"data.name": name, "data.root": real_data, "data.hold_out": True}
    benchmark = Benchmark.load(resolve(values), None, [])
    train, validation, test = (set(benchmark.corpora[s].types) for s in SPLITS)
    assert (len(train), len(validation), len(test)) == (base - 5, 5, novel)
    assert len(train | validation | test) == base + novel
    for split, (ways, shots) in [("validation", (4, 1)), *(("test", shape) for shape in shapes)]:
        settings = resolve(values | {"episode.ways": ways, "episode.shots": shots})
        episodes = benchmark.stream(settings, split, range(16))
        drawn = {label for episode in episodes for label in episode.labels}
        assert drawn == set(benchmark.corpora[split].types)

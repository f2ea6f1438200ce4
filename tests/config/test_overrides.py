import json
import subprocess
import sys

import pytest

from fsl.config.learners import LEARNERS
from fsl.config.overrides import as_arguments, as_saved, differences, override, parse, resolve
from fsl.errors import ConfigError

# Ma et al. 2022, §4.1.3 and appendix A.3
PAPER = {
    "encoder.name": "bert",
    "encoder.window": 128,
    "encoder.dropout": 0.1,
    "train.lr": 3e-5,
    "train.warmup": 0.01,
    "train.batch": 32,
    "train.steps": 1000,
    "train.validate_every": 100,
    "train.warm_start_steps": 0,
    "learner.inner_steps": 2,
    "learner.inner_lr": None,
    "learner.typer_lr": None,
    "learner.tagger_lr": None,
    "learner.typer_every": 1,
    "learner.typer_steps": 3,
    "learner.query_lambda": 2,
    "learner.support_lambda": 5,
    "learner.threshold": 2.5,
    "episode.sampler": "greedy",
    "eval.episodes": 5000,
    "search": "paper",
}


def settings_of(*words):
    return resolve(parse(words))


def test_words_become_typed_values_and_the_last_one_wins():
    settings = settings_of(
        "learner=anil",
        "train.lr=1e-2",
        "seed=1",
        "seed=7",
        "episode.ways=null",
        "encoder.layout=false",
        "data.test_types=[tax,tip]",
    )

    assert (settings.learner.name, settings.train.lr, settings.seed) == ("anil", 0.01, 7)
    assert (settings.episode.ways, settings.encoder.layout) == (None, False)
    assert settings.data.test_types == ("tax", "tip")


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("train.step=3", "no setting called train.step. Did you mean train.steps?"),
        ("colour=red", "no setting called colour"),
        ("learner=maml_porto", "Did you mean maml_proto?"),
        ("learner.shrinkage=0.5", "maml_proto does not use learner.shrinkage"),
        ("data=conll", "data=conll is not valid.*few_nerd_inter"),
        ("train.steps=-1", "train.steps=-1 is not valid"),
        ("train.lr=fast", "train.lr=fast is not valid"),
        ("train.lr=.nan", "train.lr=nan is not valid"),
        ("learner.inner_steps=1.5", "learner.inner_steps=1.5 is not valid"),
        ("train.steps", "Expected key=value"),
        ("seed=[1", "Cannot read the value of seed"),
        ("shards=2", "shards=2 does not divide workers=1"),
        ("config=absent.yaml", "Cannot read .*absent.yaml"),
    ],
)
def test_a_bad_word_is_refused_by_name(word, said):
    with pytest.raises(ConfigError, match=said):
        settings_of(word)


@pytest.mark.parametrize("name", ["run", "2024", "007", "1.10", "no", "a: b", "[1]"])
def test_a_path_is_taken_as_typed_from_the_current_folder(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    settings = settings_of(f"out={name}", f"data.path={name}", f"episode.test_file={name}")

    assert settings.out == settings.data.path == settings.episode.test_file == tmp_path / name


@pytest.mark.parametrize("learner", LEARNERS)
def test_settings_come_back_from_their_own_words_and_from_their_file(learner, tmp_path):
    path = tmp_path / "it's #1: a file"
    values = {"train.lr": 3e-5, "data.test_types": ["a b", "no", "1"], "data.path": path}
    settings = resolve(values | {"learner.name": learner})
    (tmp_path / "settings.json").write_text(json.dumps(as_saved(settings)))

    assert settings_of(*as_arguments(settings.flat())) == settings
    assert settings_of(f"config={tmp_path}") == settings


def test_a_config_file_beats_the_defaults_and_yields_to_the_command_line(tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text("learner: anil\nseed: 3\ntrain: {steps: 11, batch: 13}\nout: old\n")

    settings = settings_of("train.batch=17", f"config={file}")

    assert (settings.learner.name, settings.seed, settings.train.steps) == ("anil", 3, 11)
    assert (settings.train.batch, settings.out) == (17, None)


def test_only_another_learners_own_keys_are_dropped_from_a_config_file(tmp_path):
    (tmp_path / "named.yaml").write_text("learner: {name: anil, inner_steps: 77}\nseed: 3")
    (tmp_path / "unnamed.yaml").write_text("learner: {inner_steps: 77}")

    other = settings_of(f"config={tmp_path}/named.yaml", "learner=protonet")
    same = settings_of(f"config={tmp_path}/unnamed.yaml", "learner=anil")

    assert (other.learner.name, other.seed) == ("protonet", 3)
    assert same.learner.inner_steps == 77


def test_a_config_file_without_a_data_root_leaves_the_environments(tmp_path, monkeypatch):
    (tmp_path / "settings.json").write_text(json.dumps(as_saved(settings_of())))
    monkeypatch.setenv("FSL_DATA", str(tmp_path))

    assert settings_of(f"config={tmp_path}").data.root == tmp_path
    assert settings_of("data.root=null").data.root is None


@pytest.mark.parametrize(
    ("text", "said"),
    [("a: [", "not valid YAML"), ("- 1", "holds a list"), ("format: 99", "Upgrade fsl")],
)
def test_a_bad_config_file_is_refused_by_name(text, said, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)

    with pytest.raises(ConfigError, match=f"mine.yaml.*{said}"):
        settings_of(f"config={tmp_path}/mine.yaml")


@pytest.mark.parametrize(("data", "steps"), [("few_nerd_inter", 3), ("few_nerd_intra", 30)])
def test_the_paper_preset_has_the_papers_settings(data, steps):
    values = settings_of("preset=paper", f"data={data}").flat()

    assert {key: values[key] for key in PAPER} == PAPER
    assert values["learner.detector_steps"] == steps


def test_the_release_preset_differs_from_the_paper_as_the_authors_code_does():
    paper, release = (
        settings_of(f"preset={preset}", "data=few_nerd_inter").flat()
        for preset in ("paper", "release")
    )

    changed = {key: value for key, value in release.items() if value != paper[key]}

    assert changed == {"preset": "release", "train.steps": 5000, "learner.typer_lr": 1e-4}


@pytest.mark.parametrize("learner", ["anil", "anil_hc", "reptile", "reptile_hc"])
def test_the_paper_preset_has_fewvexs_inner_loop(learner):
    own = settings_of("preset=paper", "data=fewvex_s", f"learner={learner}").learner

    assert (own.inner_steps, own.inner_lr) == (15, 0.015)


def test_where_a_run_goes_is_not_a_difference_between_runs():
    settings = settings_of("seed=0")
    moved = override(settings, {"workers": 2, "samplers": 0, "out": "elsewhere", "seed": 1})

    assert differences(settings, moved) == ["seed was 0 and is now 1"]


@pytest.mark.parametrize(
    ("verb", "key"), [("train", "train.lr="), ("tune", "tune.trials="), ("evaluate", "model=")]
)
def test_help_lists_the_keys_and_imports_nothing_slow(verb, key):
    command = [sys.executable, "-X", "importtime", "-m", "fsl", verb, "--help"]

    ran = subprocess.run(command, capture_output=True, text=True, check=True)

    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"torch", "transformers", "ray", "optuna", "pyarrow"}
    assert f"\n  {key}" in ran.stdout

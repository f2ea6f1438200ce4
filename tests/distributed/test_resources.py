import pytest

from fsl.config.overrides import parse, resolve
from fsl.distributed.resources import Plan, plan
from fsl.errors import ResourceError

TWO_CPUS = [{"CPU": 2}]


@pytest.mark.parametrize(
    ("words", "nodes", "trials", "expected"),
    [
        ("workers=1", TWO_CPUS, None, Plan({"CPU": 2}, 1)),
        ("workers=3", [{"CPU": 8}, {"CPU": 4}], None, Plan({"CPU": 4}, 1)),
        ("workers=4 cpus=0.5", TWO_CPUS, None, Plan({"CPU": 0.5}, 1)),
        ("workers=1", TWO_CPUS, 8, Plan({"CPU": 1}, 2)),
        ("workers=2 tune.sampler=grid", [{"CPU": 16}], 3, Plan({"CPU": 2}, 3)),
        ("workers=1", [{"CPU": 64}], 8, Plan({"CPU": 8}, 4)),
        ("workers=1 tune.concurrency=1", TWO_CPUS, 8, Plan({"CPU": 2}, 1)),
        ("workers=2 device=cuda", [{"CPU": 16, "GPU": 4}], 8, Plan({"CPU": 4, "GPU": 1}, 2)),
    ],
)
def test_workers_and_trials_fill_the_cluster(words, nodes, trials, expected):
    assert plan(resolve(parse(words.split())), nodes, trials) == expected


@pytest.mark.parametrize(
    ("words", "nodes", "said"),
    [
        ("workers=4", TWO_CPUS, "Each trial needs 4 CPUs .* but Ray has 2"),
        ("cpus=3", TWO_CPUS * 2, "at most 2 on one node"),
        ("device=cuda", TWO_CPUS, "needs 1 GPU"),
    ],
)
def test_workers_that_could_never_start_are_refused(words, nodes, said):
    with pytest.raises(ResourceError, match=said):
        plan(resolve(parse(words.split())), nodes, 8)

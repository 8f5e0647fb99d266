import os
import pickle
import subprocess
import sys

import pytest

from formulacv import cv_glm, load_data, runif, sample, set_seed
from formulacv.rng.stream import current_stream, seeded

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
    pytest.mark.filterwarnings("ignore:.*fork:RuntimeWarning"),
]


def draws():
    return tuple(runif(3))


def in_child(function=draws):
    """What `function` returns in a forked process."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writing, pickle.dumps(function()))
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        result = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(result)


def family(seed):
    set_seed(seed)
    return [in_child(), in_child(), in_child(), draws(), in_child()]


@pytest.mark.parametrize("seed", [None, 1])
def test_children_differ_from_each_other_and_from_the_parent(seed):
    assert len({value for drawn in family(seed) for value in drawn}) == 15


def test_the_parents_seed_decides_the_childrens_draws():
    assert family(1) == family(1)
    assert set(family(1)).isdisjoint(family(2))


def test_forking_leaves_the_parents_stream_alone():
    set_seed(1)
    in_child()
    assert runif(2).round(7).tolist() == [0.2655087, 0.3721239]


def test_a_child_that_sets_a_seed_gets_the_numbers_of_r():
    def seeded_draws():
        set_seed(1)
        return runif(2).round(7).tolist()

    assert in_child(seeded_draws) == [0.2655087, 0.3721239]
    assert in_child(lambda: runif(2, seed=1).round(7).tolist()) == [0.2655087, 0.3721239]


def test_a_child_keeps_the_sample_kind():
    set_seed(1, sample_kind="Rounding")
    assert in_child(lambda: (draws(), current_stream().rounding))[1]


def test_words_that_the_parent_drew_ahead_are_not_repeated():
    sample(1000, 500, replace=True)
    assert len({in_child(), in_child(), draws()}) == 3


def test_grandchildren_differ_too():
    def branch():
        return [in_child(), in_child(), draws()]

    assert len({*in_child(branch), *in_child(branch), *branch()}) == 9


def test_children_of_a_seeded_call_differ_and_follow_from_its_seed():
    def call():
        with seeded(7):
            return [in_child(), in_child(), draws()]

    assert len(set(call())) == 3
    assert call() == call()


def test_children_cross_validate_on_different_folds():
    auto = load_data("Auto")
    errors = {in_child(lambda: cv_glm("mpg ~ horsepower", auto, K=5).error) for _ in range(3)}
    assert len(errors) == 3


def test_a_process_that_never_set_a_seed_has_distinct_workers():
    script = """
import multiprocessing
from formulacv import runif
with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
    print(len({*runif(1), *(drawn[0] for drawn in pool.map(runif, [1] * 4, chunksize=1))}))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "5"

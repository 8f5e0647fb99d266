import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import FormulaCVError, rnorm, runif, sample, set_seed
from formulacv.rng.stream import Stream

DRAWS = {
    "one": lambda: sample(1, 1),
    "permutation": lambda: sample(392),
    "power_of_two": lambda: sample(256, 200),
    "across_word_sizes": lambda: sample(70000),
    "sparse_pool": lambda: sample(20_000_000, 9000),
    "replace": lambda: sample(392, 200000, True),
    "replace_one": lambda: sample(1, 5, True),
    "replace_16_bits": lambda: sample(40000, 500, True),
    "replace_20_bits": lambda: sample(10**6, 500, True),
    "tied_weights": lambda: sample(11, 60, True, np.resize([1, 2, 3], 11)),
    "weights_without_replacement": lambda: sample(40, 25, False, np.resize(range(5), 40)),
    "alias_table": lambda: sample(500, 900, True, np.resize(range(1, 8), 500)),
    "one_weighted": lambda: sample(500, 1, False, np.resize(range(1, 8), 500)),
    "runif": lambda: runif(20, [0, 1, 2], 2),
    "rnorm": lambda: rnorm(20, [1, 2, 3, 4], [2, 0]),
}


@pytest.mark.parametrize("kind", ["Rejection", "Rounding"])
@pytest.mark.parametrize("name", DRAWS)
def test_draws_equal_r_and_leave_the_stream_where_r_does(name, kind):
    set_seed(42, sample_kind=kind)
    drawn = DRAWS[name]()
    checksum = drawn @ np.arange(1.0, len(drawn) + 1)
    got = [*drawn[:8], *drawn[-8:], checksum, *runif(1)]
    assert_equals_r(got, recorded("rng")[kind][name], rtol=1e-13)


def test_a_fractional_size_is_rounded_down():
    assert list(sample(777, 777 / 2, seed=1)) == list(sample(777, 388, seed=1))


def test_negative_seed():
    assert_equals_r(runif(2, seed=-5), recorded("rng")["negative_seed"])


def test_seed_argument_leaves_the_shared_stream_alone():
    set_seed(1)
    first = sample(100, 5, seed=1)
    assert list(first) == list(sample(100, 5))


def test_seeded_calls_in_threads_do_not_disturb_each_other():
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda seed: sample(5000, seed=seed).tolist(), range(16)))
    assert together == [sample(5000, seed=seed).tolist() for seed in range(16)]


@pytest.mark.parametrize("duplicate", [copy.copy, lambda s: pickle.loads(pickle.dumps(s))])
def test_a_copied_stream_repeats_the_original(duplicate):
    stream = Stream(3)
    stream.give_back(stream.words(10)[4:])
    twin = duplicate(stream)
    assert list(twin.words(20)) == list(stream.words(20))


def test_sequences_give_their_elements():
    positions = sample(4, seed=1)
    assert list(sample(list("abcd"), seed=1)) == ["abcd"[i] for i in positions]
    assert list(sample(pd.Series([5, 6, 7, 8], index=[3, 2, 1, 0]), seed=1)) == list(positions + 5)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sample(3, 4), "replace=True"),
        (lambda: sample(3, 3, prob=[1, 0, 1]), "2 possible"),
        (lambda: sample(3, prob=[1, 1]), "one weight for each"),
        (lambda: sample(3, prob=[1, -1, 1]), "negative"),
        (lambda: sample(10, 2, rep=True), "Write replace="),
        (lambda: sample("abc"), "count or a sequence"),
        (lambda: rnorm(3, sd=-1), "negative"),
        (lambda: runif(3, 2, 1), "less than min"),
        (lambda: set_seed("a"), "must be a number"),
        (lambda: set_seed(1, "rounding"), "Did you mean 'Rounding'"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(FormulaCVError, match=words):
        call()

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded
from scipy.special import ndtri

from formulacv import FormulaCVError, rgamma, rnorm, runif, sample, set_seed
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


def test_threads_that_share_the_stream_never_get_the_same_numbers():
    def draw(_):
        return np.concatenate([part for _ in range(300) for part in (rnorm(7), rgamma(5, 3))])

    set_seed(1)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            drawn = np.concatenate(list(pool.map(draw, range(4))))
    finally:
        sys.setswitchinterval(interval)
    assert len(set(drawn)) == 4 * 300 * 12


def test_small_and_large_draws_read_one_sequence_of_words():
    words, stream, at = Stream(5).words(200_000), Stream(5), 0
    sizes = np.random.default_rng(0).choice([0, 1, 2, 9, 33, 511, 513, 1024, 1025, 3000], 120)
    for turn, size in enumerate(sizes.tolist()):
        uniforms = words[at : at + 2 * size] / 2**32
        if turn % 3 == 0:
            drawn, expected = stream.uniforms(size), uniforms[:size]
        elif turn % 3 == 1:
            drawn = stream.normals(size)
            expected = ndtri((np.floor(uniforms[::2] * 2**27) + uniforms[1::2]) / 2**27)
            at += size
        else:  # what is given back may span two draws
            taken = np.append(stream.words(size + 700), stream.words(sizes[turn - 1]))
            stream.give_back(taken[size:])
            drawn, expected, stream = taken[:size], words[at : at + size], copy.copy(stream)
        np.testing.assert_array_equal(drawn, expected)
        drawn[:] = 0  # the caller's own array
        at += size
        assert stream.drawn == at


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

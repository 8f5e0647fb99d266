"""The replicate loop: order, warnings, interruption and Dask."""

import os
import signal
import subprocess
import sys
import time
import warnings

import joblib
import numpy as np
import pytest

from formulacv import FitWarning, boot, runif
from formulacv.core.loop import run_blocks
from formulacv.errors import warn
from formulacv.rng.stream import seeded


def run(work, shared, blocks, total, **options):
    return list(run_blocks(work, shared, ((1, b) for b in blocks), total, unit="folds", **options))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_blocks_are_made_from_the_callers_stream_and_come_back_in_order(n_jobs):
    with seeded(1):
        got = run(lambda by, u: by * u[0], 2, (runif(1) for _ in range(20)), 20, n_jobs=n_jobs)
    assert got == (2 * runif(20, seed=1)).tolist()


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_each_warning_comes_once_with_a_count(n_jobs):
    def work(_, block):
        if block % 2:
            warn("separated", FitWarning)
        warnings.warn(f"took {block} steps", UserWarning, stacklevel=1)

    with pytest.warns(UserWarning) as caught:
        run(work, None, range(6), 6, n_jobs=n_jobs)
    assert [(w.category, str(w.message)) for w in caught] == [
        (UserWarning, "took 0 steps (in 6 of 6 folds)"),
        (FitWarning, "separated (in 3 of 6 folds)"),
    ]


def test_the_users_filters_come_first():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", "divide by zero encountered in log$")
        run(lambda _, block: np.log(np.zeros(1)), None, range(3), 3)
    assert not caught


def test_progress_is_shown_when_asked_for(capsys):
    run(lambda _, block: block, None, range(3), 3, progress=True)
    assert "3/3" in capsys.readouterr().err


INTERRUPTED = """
import os, pathlib, signal, sys, time
from formulacv import boot
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits none
parent, folder = os.getpid(), pathlib.Path(sys.argv[1])

def endless(x):
    if os.getpid() != parent:
        (folder / str(os.getpid())).touch()
        time.sleep(600)
    return 0.0

try:
    boot([1, 2, 3], endless, 100, n_jobs=2)
except KeyboardInterrupt:
    print("stopped", flush=True)
    sys.stdin.read()
"""


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_an_interrupt_leaves_no_worker(tmp_path):
    command = [sys.executable, "-c", INTERRUPTED, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as session:
        while len(list(tmp_path.iterdir())) < 2 and session.poll() is None:
            time.sleep(0.05)
        session.send_signal(signal.SIGINT)
        assert session.stdout.readline() == b"stopped\n"
        # The session lives on, as a notebook would, and its workers are gone.
        for worker in tmp_path.iterdir():
            with pytest.raises(ProcessLookupError):
                os.kill(int(worker.name), 0)


def test_dask_workers_get_the_data_once(tmp_path):
    from dask.distributed import Client, LocalCluster

    class Tracked:
        """Notes each process that unpickles it."""

        def __reduce__(self):
            return arrive, ()

    def arrive():
        with open(tmp_path / str(os.getpid()), "a") as log:
            log.write("x")
        return Tracked()

    def statistic(x, i, companion):
        time.sleep(0.02)
        return [x[i].mean(), os.getpid()]

    x = runif(500, seed=1)
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path.parent),
    )
    with cluster, Client(cluster), joblib.parallel_config("dask"):
        b = boot(x, statistic, 80, seed=1, companion=Tracked())
    np.testing.assert_array_equal(b.t[:, 0], boot(x, np.mean, 80, seed=1).t[:, 0])
    assert len(set(b.t[:, 1]) - {os.getpid()}) == 2
    assert {(tmp_path / str(int(pid))).read_text() for pid in b.t[:, 1]} == {"x"}

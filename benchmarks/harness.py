"""Times a job in formulacv and in its peers, one after the other in the same run."""

import gc
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass

SECONDS_PER_TIMING = 0.5
FEWEST_RUNS = 3

_R_TIMER = """
suppressMessages(for (p in c("MASS", "ISLR2", "boot", "leaps", "glmnet", "pls", "splines"))
  library(p, character.only = TRUE))
set.seed(1)
{setup}
job <- function() suppressWarnings({{ {code} }})
once <- function() {{ start <- Sys.time(); job(); as.numeric(Sys.time() - start, units = "secs") }}
times <- once()
while (sum(times) < 10 && (length(times) <= {runs} || sum(times) < {seconds}))
  times <- c(times, once())
cat("\\n", min(times))
"""


@dataclass(frozen=True)
class R:
    """R code to time, and untimed code that prepares its inputs. Needs Rscript on the PATH."""

    code: str
    setup: str = ""


Job = Callable[[], object] | R


def best_time(job: Job) -> float:
    """The quickest of several runs, in seconds, so that warming up is not counted."""
    if isinstance(job, R):
        script = _R_TIMER.format(
            setup=job.setup, code=job.code, runs=FEWEST_RUNS, seconds=SECONDS_PER_TIMING
        )
        done = subprocess.run(
            ["Rscript", "-"], input=script, stdout=subprocess.PIPE, text=True, check=True
        )
        return float(done.stdout.split()[-1])
    times: list[float] = []
    gc.collect()
    while sum(times) < 10 and (len(times) <= FEWEST_RUNS or sum(times) < SECONDS_PER_TIMING):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def heading(title: str) -> None:
    print(f"\n### {title}\n\n| Job | formulacv | Peer | Peer's time | Ratio | Target |")
    print("|---|--:|---|--:|--:|--:|")


def race(name: str, ours: Job, peers: dict[str, Job], target: float | None = None) -> None:
    """Print a Markdown row for each peer; `target` is the ratio asked for against the first."""
    our_time = best_time(ours)
    for position, (peer, job) in enumerate(peers.items()):
        peer_time = best_time(job)
        ratio = peer_time / our_time
        goal = f"{target:g}x" + " (missed)" * (ratio < target) if target and not position else ""
        ours_shown = ("", "") if position else (name, _duration(our_time))
        cells = [*ours_shown, peer, _duration(peer_time), f"{ratio:.1f}x", goal]
        print(f"| {' | '.join(cells)} |", flush=True)


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"

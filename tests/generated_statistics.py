"""Random statistics and data sets, as source code, for holding the tracer to the plain loop."""

import random
import re

import numpy as np
import pandas as pd

PREAMBLE = """
import math
import numpy as np
import pandas as pd
from scipy import stats
from formulacv import runif
log, seen, calls, PAIR = [], {}, 0, ["x", "k"]
def ratio(a, b, shift=1): return a / (abs(b) + shift)
def spread(v): return np.max(v) - np.min(v)
def centred(v): return v - v.mean()
def shifted_in_place(v):
    w = v * 1.0
    alias = w
    w += 1
    return alias
def guarded(a):
    if a > 2.5:
        raise ValueError("too large")
    return a
def careful(a):
    try:
        return math.log(a)
    except ValueError:
        return 0.0
def logged(a): log.append(1); return a
def extended(a):
    same = log
    same += [1]
    return a
def stored(a): seen[len(seen)] = 1; return a
def counted(a):
    global calls
    calls += 1
    return a + calls
"""
COLUMNS = ["x", "x", "y", "y", "k", "tied", "gappy", "flag", "nullable"]
RESAMPLES = ["d.iloc[i]", "d.loc[i]", "d.take(i)", "d.iloc[i, :].reset_index(drop=True)"]
# Each capital letter is replaced by an expression of its kind.
GRAMMAR = {
    "F": ["s", "s", "s", "s[M]", "s.loc[M]", "s.dropna()", "s.iloc[1:]", "s.assign(x=V)"],
    "V": [
        *("s.C", "s['C']", "s.loc[:, 'C']", "d.C[i]", "d['C'].iloc[i]", "d.loc[i, 'C']"),
        *("s.iloc[:, 0]", "(V + V)", "(V * V)", "(V - N)", "(V / V)", "(N / V)", "(V ** 2)"),
        *("(V ** 3)", "(V // 2)", "(V % 2)", "abs(V)", "np.log(V)", "np.sqrt(V)", "(-V)"),
        *("centred(V)", "np.maximum(V, N)", "V.diff()", "M", "M.astype(int)", "np.floor(V)"),
        *("(V + A)", "shifted_in_place(V)", "(d.x * d.k)[i]", "(V ** N)", "np.sign(V)"),
    ],
    "W": [*["V"] * 4, "V[M]", "V[M]", "F.C", "s.loc[M, 'C']", "V.dropna()", "V.iloc[::2]", "d.C"],
    "A": [
        *("d.C.values[i]", "s.C.to_numpy()", "np.asarray(V)", "d[PAIR].values[i, 1]", "OUTER[i]"),
        *("s[PAIR].to_numpy()[:, 0]", "np.where(M, V, N)", "(A * A)", "(A - N)", "d.C.values"),
    ],
    "X": ["W", "W", "A", "A[M]", "A[1:]", "[N, N]"],
    "M": [
        *("(s.text == 'a')", "(s.level != 'low')", "s.flag", "(s.k == 1)", "(s.tied >= 0.3)"),
        *("(s.x > 1.5)", "s.text.isin(['a', 'c'])", "s.gappy.notna()", "(V > N)", "(V <= V)"),
        *("(M & M)", "(M | M)", "(~M)", "(V == N)", "(d.k == 1)", "(s.tied > s.tied.mean())"),
        *("(s.tied >= s.tied.quantile(0.7))", "(s.gappy >= s.gappy.mean())"),
    ],
    "N": [
        *("s.C.S()", "s.C.S()", "2", "0.3", "W.S()", "W.S()", "np.S(X)", "np.nanS(X)", "A.mean()"),
        *("A.var()", "np.var(X, ddof=1)", "W.std(ddof=0)", "np.percentile(X, 90)", "W.count()"),
        *("np.quantile(X, 0.29)", "W.quantile(0.57)", "np.nanpercentile(X, 10)", "len(W)"),
        *("V.cov(V)", "W.corr(W)", "V.corr(V, method='spearman')", "np.cov(V, A)[0, 1]"),
        *("np.corrcoef([V, V])[1][0]", "np.cov(F[PAIR], rowvar=False)[1, 1]", "F.shape[0]"),
        *("F[['x', 'gappy']].cov().loc['x', 'gappy']", "F[PAIR].corr().iloc[0, 1]"),
        *("np.cov(s[PAIR].values.T, ddof=0)[0, 1]", "stats.trim_mean(X, 0.2)", "stats.skew(A)"),
        *("stats.kurtosis(A)", "stats.pearsonr(V, V)[0]", "stats.spearmanr(A, V).statistic"),
        *("np.average(V, weights=V)", "(N + N)", "(N - N)", "(N * N)", "(N / N)", "(N ** 2)"),
        *("(N ** 0.5)", "float(N)", "math.sqrt(N)", "np.log(N)", "ratio(N, N)", "spread(X)"),
        *("ratio(N, b=N, shift=0)", "(N if N > N else N)", "(N >= N)", "max(N, N)", "sum(W)"),
        *("min(W)", "guarded(N)", "T.iloc[0]", "T.S()", "G['a']", "W.iloc[-1]", "A[0]", "W[0]"),
        *("sum([v.mean() for v in (V, V)])", "np.floor(N)", "(N * (1 in T))"),
    ],
    "G": ["F.groupby('text').C.S()", "V.groupby(s.text).S()"],
    "T": [
        *("G", "F.groupby('k')['C'].S()", "F.groupby('level', observed=True).C.S()", "(T * N)"),
        *("F.groupby('level').x.mean()", "s.groupby(M).C.S()", "F[PAIR].S()", "(T - T)"),
        *("W.quantile([0.25, 0.5])", "pd.Series({'a': N, 'b': N})", "G.diff()"),
    ],
    "E": [
        "(runif(1)[0] if N > N else N)",
        "logged(N)",
        "extended(N)",
        "stored(N)",
        "counted(N)",
        "careful(N)",
        "(N + runif(1)[0])",
    ],
    "R": [
        *["N"] * 8,
        *("[N, N]", "{'a': N, 'b': N}", "T", "T", "np.array([N, N])", "(T, N)", "E", "A"),
        *("np.percentile(X, [10, 50])", "s[PAIR].values.mean(axis=0)", "np.cov(V, V)"),
    ],
}
_LEAVES = {"F": 3, "V": 6, "W": 4, "A": 2, "X": 3, "M": 8, "N": 4, "G": 1, "T": 3}
_SUMMARIES = ["mean", "mean", "sum", "median", "std", "var", "min", "max"]


def expression(kind: str, depth: int, chance: random.Random) -> str:
    if kind in "CS":
        return chance.choice(COLUMNS[: chance.choice([6, 9])] if kind == "C" else _SUMMARIES)
    forms = GRAMMAR[kind]
    form = chance.choice(forms[: _LEAVES.get(kind)] if depth <= 0 else forms)
    return re.sub(
        r"(?<![A-Z])(?<!\.values\.)[A-Z](?![A-Za-z])",
        lambda letter: expression(letter[0], depth - 1, chance),
        form,
    )


def statistic_source(chance: random.Random) -> str:
    """Code that defines `statistic`, of the data and an index or of the resample alone."""
    returned = expression("R", chance.choice([2, 2, 3, 3, 4]), chance)
    first = f"s = {chance.choice(RESAMPLES)}"
    if chance.random() < 0.1:
        first += f".copy(); s['y'] = {expression('V', 1, chance)}"
    if chance.random() < 0.25:
        return f"def statistic(s):\n    d, i = s, IDENTITY\n    return {returned}"
    return f"def statistic(d, i):\n    {first}\n    return {returned}"


def awkward_data(n: int, seed: int) -> pd.DataFrame:
    """Ties, gaps, whole numbers, truths, text and categories, with some rare groups."""
    draw = np.random.default_rng(seed)
    tied = draw.choice([0.1, 0.2, 0.3, 0.7], n)
    return pd.DataFrame(
        {
            "x": draw.normal(1, 1, n),
            "y": draw.exponential(2, n),
            "k": draw.integers(0, 3, n),
            "tied": tied,
            "gappy": np.where(draw.random(n) < 0.2, np.nan, tied[::-1]),
            "flag": draw.random(n) < 0.5,
            "nullable": pd.array(draw.choice([1, 2, None], n), dtype="Int64"),
            "text": draw.choice(["a", "b", "c", None], n, p=[0.45, 0.35, 0.15, 0.05]),
            "level": pd.Categorical(draw.choice(["low", "high"], n), ["low", "high", "unused"]),
        }
    )

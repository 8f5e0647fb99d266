"""Breaks ties at random, with the draws that R makes.

R goes through a row's scores from left to right and keeps a leader. A higher score takes the
lead. The j-th score that ties with the leader takes it if j times a uniform number is below 1,
which gives each the same chance. So the scores 2, 2, 5 use up a draw, although 5 wins anyway.
"""

import numpy as np

from formulacv.rng.stream import Stream


def winners(stream: Stream, scores: np.ndarray, tolerance: float | np.ndarray = 0) -> np.ndarray:
    """The column of each row's highest score. Scores within `tolerance` of the leader tie."""
    columns = np.ascontiguousarray(scores.T)
    lead, winner = columns[0], np.zeros(len(scores), np.intp)
    in_the_tie, ties = np.ones(len(scores)), []
    for position, score in enumerate(columns[1:], 1):
        ahead = score > lead + tolerance
        tied = np.flatnonzero((score >= lead - tolerance) & ~ahead)
        lead, winner = np.where(ahead, score, lead), np.where(ahead, position, winner)
        in_the_tie = np.where(ahead, 1.0, in_the_tie)
        in_the_tie[tied] += 1
        ties.append((tied, in_the_tie[tied]))
    if not ties or not len(rows := np.concatenate([tied for tied, _ in ties])):
        return winner
    # Who ties does not depend on who won a draw, so all are drawn at once, row by row.
    uniforms = np.empty(len(rows))
    uniforms[rows.argsort(kind="stable")] = stream.uniforms(len(rows))
    for position, (tied, size) in enumerate(ties, 1):
        won, uniforms = tied[size * uniforms[: len(tied)] < 1], uniforms[len(tied) :]
        winner[won] = np.maximum(winner[won], position)
    return winner

"""The tracer: it computes a plain statistic such as ``d.x[i].mean()`` for a block of resamples.

Selecting rows with pandas costs a hundred times as much as averaging them. So the statistic is
called once for a whole block, with stand-ins: `i` holds every resample's draw, `d.x[i]` every
resample's values, and `.mean()` gives a number for each. Three rules keep the answer the loop's.

1. The call can change nothing, since it runs on a twin of the function that reaches only stand-ins
   (`twins`).
2. A stand-in raises on whatever it does not know, and the statistic is then looped as written.
3. A single resample that is out of the ordinary is marked as doubtful, and is left to the loop:
   one with an empty group, a division by zero, or a tie that rounding could break either way.

`rows` says which rows each resample holds. `vectors` and `frames` have the stand-ins, `summaries`
their arithmetic, and `library` the functions of numpy and others that they can be passed to.
"""

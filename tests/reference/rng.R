source("tests/reference/record.R")

# Each answer ends with a uniform, which shows that the stream stopped in the right place.
draws <- function(kind) {
  after <- function(draw) {
    suppressWarnings(set.seed(42, sample.kind = kind))
    drawn <- draw
    c(head(drawn, 8), tail(drawn, 8), sum(as.numeric(drawn) * seq_along(drawn)), runif(1))
  }
  list(
    one = after(sample(1, 1) - 1),
    permutation = after(sample(392) - 1),
    power_of_two = after(sample(256, 200) - 1),
    across_word_sizes = after(sample(70000) - 1),
    sparse_pool = after(sample(2e7, 9000) - 1),
    replace = after(sample(392, 200000, TRUE) - 1),
    replace_one = after(sample(1, 5, TRUE) - 1),
    replace_16_bits = after(sample(40000, 500, TRUE) - 1),
    replace_20_bits = after(sample(1e6, 500, TRUE) - 1),
    tied_weights = after(sample(11, 60, TRUE, rep_len(1:3, 11)) - 1),
    weights_without_replacement = after(sample(40, 25, FALSE, rep_len(0:4, 40)) - 1),
    alias_table = after(sample(500, 900, TRUE, rep_len(1:7, 500)) - 1),
    one_weighted = after(sample(500, 1, FALSE, rep_len(1:7, 500)) - 1),
    runif = after(runif(20, c(0, 1, 2), 2)),
    rnorm = after(rnorm(20, 1:4, c(2, 0)))
  )
}
set.seed(-5)
record("rng", list(negative_seed = runif(2), Rejection = draws("Rejection"), Rounding = draws("Rounding")))

source("tests/reference/record.R")

sets <- c("Auto", "Bikeshare", "Boston", "Caravan", "Carseats", "College", "Default", "Hitters",
          "NYSE", "OJ", "Portfolio", "Smarket", "Wage", "Weekly", "BrainCancer", "Publication",
          "Engel", "Grunfeld")
data("Grunfeld", package = "AER")
data("engel", package = "quantreg")
Engel <- engel

# A sum weighted by row number notices a changed value, row order or level order.
describe <- function(name) {
  d <- droplevels(get(name))
  d <- d[!sapply(d, is.character)]
  list(rows = nrow(d), sums = lapply(d, function(x) sum(as.numeric(x) * seq_along(x), na.rm = TRUE)))
}
record("datasets", sapply(sets, describe, simplify = FALSE))

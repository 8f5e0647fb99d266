# Shared by the scripts beside it. Run one from the repository root:
#   Rscript tests/reference/rng.R

suppressMessages(library(ISLR2))

# The level order of an English-language desktop, whatever this machine's locale.
invisible(icuSetCollate(locale = "en_US"))

# Write a named list as reference/<topic>.json, one answer a line, stamped with R's version.
record <- function(topic, answers) {
  answers <- c(list(r_version = R.version.string), answers)
  as_json <- function(x) jsonlite::toJSON(x, digits = NA, na = "null", auto_unbox = TRUE)
  lines <- paste0(" ", sapply(names(answers), as_json), ": ", sapply(answers, as_json))
  path <- file.path("tests", "reference", paste0(topic, ".json"))
  writeLines(c("{", paste(lines, collapse = ",\n"), "}"), path)
}

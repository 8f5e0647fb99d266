"""R's formula language, from text to design matrix; the only importer of patsy."""

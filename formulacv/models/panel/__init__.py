"""Models of grouped rows: `feols` and `plm`."""

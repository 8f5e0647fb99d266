"""Plans, costs and the loop that runs a model over a plan."""

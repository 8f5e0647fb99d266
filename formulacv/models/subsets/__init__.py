"""The best subsets of predictors."""

"""Covariances, tests and intervals for any model that has parameters."""

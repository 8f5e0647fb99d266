"""Calls that take a formula or a fit and resample it."""

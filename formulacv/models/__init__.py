"""Fitted models, each able to refit itself on other rows."""

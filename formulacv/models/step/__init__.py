"""Stepwise selection of whole terms."""

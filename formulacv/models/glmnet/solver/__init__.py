"""Elastic-net paths on plain arrays."""

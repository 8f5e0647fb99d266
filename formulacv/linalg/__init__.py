"""Least squares, families, IRLS and their batched forms, on plain arrays."""

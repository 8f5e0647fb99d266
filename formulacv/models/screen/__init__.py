"""Screening by correlation."""

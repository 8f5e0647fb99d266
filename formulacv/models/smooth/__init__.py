"""Smoothing splines, local regression and additive models."""

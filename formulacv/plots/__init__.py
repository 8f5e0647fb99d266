"""Matplotlib drawings of plain arrays and frames; imported on first use."""

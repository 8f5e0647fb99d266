"""Calls that show fits or data: regression tables, tables of counts, and fitted curves."""

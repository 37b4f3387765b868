"""Readers for samples and labels. `reading.read_table` chooses among them."""

"""Data files, range files and model files."""

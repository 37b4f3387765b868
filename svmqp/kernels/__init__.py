"""Kernel functions, blocks of their matrices, and a cache of rows."""

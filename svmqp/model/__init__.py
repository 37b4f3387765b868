"""A fitted model as a plain value, which predicts without any solver."""

"""Model files: our own format and libsvm's. Only `objects` imports scikit-learn."""

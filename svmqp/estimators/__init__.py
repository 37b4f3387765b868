"""The scikit-learn estimators: they validate and translate, and nothing else."""

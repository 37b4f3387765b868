"""The kernel matrix of a problem's variables, as solvers see it, wherever its values live."""

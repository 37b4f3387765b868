"""The quadratic programme behind every SVM, and the proof that a point solves it."""

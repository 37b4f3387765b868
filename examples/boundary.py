"""Draw the README's picture: python examples/boundary.py docs/images/boundary.png"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

from svmqp import SVM, plot

X, moon = make_moons(140, noise=0.19, random_state=3)
y = np.array(["class A", "class B"])[moon]
model = SVM(C=10, gamma=1).fit(X, y)

figure, ax = plt.subplots(figsize=(7, 3.7), layout="constrained")
plot.boundary(model, X, y, ax=ax).set_axis_off()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "boundary.png", dpi=120, bbox_inches="tight")

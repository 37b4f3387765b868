"""Choose C and gamma by cross-validation: python examples/search.py search.png"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_classification

from svmqp import SVMCV, plot

X, y = make_classification(1500, n_informative=8, n_classes=3, random_state=0)
search = SVMCV(Cs=np.logspace(-1, 2, 4), gammas=np.logspace(-3, 0, 4), cv=3).fit(X, y)
print(search.best_params_, f"{search.best_score_:.3f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
plot.search_map(search, ax=left)
plot.convergence(search, ax=right)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "search.png")

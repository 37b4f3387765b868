"""`SVMCV` against `GridSearchCV` on libsvm's grid, and probabilities against libsvm's.

python -m benchmarks.search [regex] [--limit SECONDS]
"""

import argparse
import re
import time
from typing import Any

import numpy as np

from benchmarks import peers
from benchmarks.data import Split, first, load
from benchmarks.report import number, table
from benchmarks.worker import Worker, seconds
from benchmarks.workloads import ALL_PEERS, Workload

CS, GAMMAS = 2.0 ** np.arange(-5, 16, 2), 2.0 ** np.arange(-15, 4, 2)
SEARCHES = {  # rows
    "splice": 1000,
    "svmguide1": 3089,
    "MNIST 6-vs-4": 3000,
    "usps": 2500,
    "phishing": 3000,
    "ijcnn1": 6000,
    "a9a": 3000,
    "w8a": 3000,
    "MNIST": 1500,
}
PROBABILITIES = ("splice", "svmguide1", "ijcnn1", "pendigits", "usps")
PLAIN = Workload("", "", {"C": 10})


def labelled(name: str, rows: int | None = None) -> Split:
    X, y, X_test = first(rows, load(name)) if rows else load(name)
    return Split(X, np.unique(y, return_inverse=True)[1], X_test)


class Searcher:
    def __init__(self, solver: str, split: Split) -> None:
        self.solver, self.X, self.y = solver, split.X, split.y

    def search(self, Cs: np.ndarray, gammas: np.ndarray) -> tuple[float, float]:
        """The seconds, the refit included, and the best score."""
        from sklearn.model_selection import GridSearchCV

        start = time.perf_counter()
        if self.solver == "AOCL-DA":  # not a scikit-learn estimator
            score = self._by_hand(Cs, gammas)
        elif self.solver == "svmqp":
            from svmqp import SVMCV

            score = SVMCV(Cs=Cs, gammas=gammas).fit(self.X, self.y).best_score_
        else:
            model, jobs = peers.estimator(self.solver, PLAIN), -1 if self.solver == "libsvm" else 1
            search = GridSearchCV(model, {"C": Cs, "gamma": gammas}, n_jobs=jobs)
            score = search.fit(self.X, self.y).best_score_
        return time.perf_counter() - start, score

    def _by_hand(self, Cs: np.ndarray, gammas: np.ndarray) -> float:
        from sklearn.model_selection import StratifiedKFold

        def fitted(C: float, gamma: float, rows: Any) -> Any:
            model = peers.estimator(self.solver, PLAIN, C=C, gamma=gamma)
            return model.fit(np.asfortranarray(self.X[rows]), self.y[rows].astype(float))

        def score(C: float, gamma: float, train: Any, test: Any) -> float:
            predicted = fitted(C, gamma, train).predict(np.asfortranarray(self.X[test]))
            return float(np.mean(predicted == self.y[test]))

        folds = list(StratifiedKFold(5).split(self.X, self.y))
        means = {(C, g): np.mean([score(C, g, *f) for f in folds]) for C in Cs for g in gammas}
        fitted(*max(means, key=means.__getitem__), slice(None))
        return max(means.values())


def searches(names: list[str], limit: float, factor: float) -> str:
    rows = []
    for name in names:
        split, found = labelled(name, SEARCHES[name]), {}
        for solver in filter(peers.installed, ("svmqp", *ALL_PEERS)):
            worker = Worker(Searcher, solver, split)
            worker.call("search", CS[3:4], GAMMAS[4:5])  # loads libraries and starts workers
            most = factor if solver == "libsvm" else factor / 4  # the goals are 20x and 5x
            allowed = min(limit, most * found["svmqp"][0]) if found else limit
            try:
                found[solver] = worker.call("search", CS, GAMMAS, limit=allowed)
            except TimeoutError:
                found[solver] = allowed, None
            worker.close()
        ours = found["svmqp"][0]
        cells = [
            f"{'>' * (score is None)}{number(taken)} s"
            + f", {'>' * (score is None)}**{number(taken / ours)}x**" * (solver != "svmqp")
            + (f", {score:.4f}" if score else "")
            for solver, (taken, score) in found.items()
        ]
        rows.append([f"{name}, {len(split.y):,} rows", *cells])
        print(rows[-1], flush=True)
    return table(["", *found], rows)


def probabilities(names: list[str]) -> str:
    """On the same half split, and averaged over five seeds of the calibration folds."""
    import warnings

    from sklearn.metrics import log_loss
    from sklearn.model_selection import train_test_split

    warnings.simplefilter("ignore", FutureWarning)
    rows = []
    for name in names:
        X, y, _ = labelled(name)
        X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, random_state=0, stratify=y)

        def fit(solver: str, X: Any = X, y: Any = y, **more: Any) -> Any:
            return peers.estimator(solver, PLAIN, **more).fit(X, y)

        losses = [
            np.mean(
                [
                    log_loss(
                        y_test,
                        fit(solver, probability=True, random_state=seed).predict_proba(X_test),
                    )
                    for seed in range(5)
                ]
            )
            for solver in ("svmqp", "libsvm")
        ]
        times = [seconds(lambda p=p: fit("svmqp", probability=p), 0.5) for p in (True, False)]
        rows.append([name, *(f"{loss:.4f}" for loss in losses), f"{times[0] / times[1]:.1f}x"])
    return table(["", "log loss, svmqp", "log loss, libsvm", "time over a plain fit"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.search", description=__doc__)
    parser.add_argument("only", nargs="?", default="", help='a regex for "search: usps" and so on')
    parser.add_argument("--limit", type=float, default=600, help="seconds until a peer is stopped")
    parser.add_argument(
        "--factor",
        type=float,
        default=np.inf,
        help="or libsvm at this many times our time, and the others at a quarter of that",
    )
    arguments = parser.parse_args()
    if names := [name for name in SEARCHES if re.search(arguments.only, f"search: {name}")]:
        print(searches(names, arguments.limit, arguments.factor))
    if names := [
        name for name in PROBABILITIES if re.search(arguments.only, f"probability: {name}")
    ]:
        print(probabilities(names))


if __name__ == "__main__":
    main()

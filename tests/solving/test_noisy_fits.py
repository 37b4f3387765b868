"""Fits with more violators and more free variables than a block takes."""

import internals
import numpy as np
import oracle
import pytest
from sklearn.datasets import make_classification
from toy_data import KINDS, data_for

import svmqp

NOISY = {"MANY_VIOLATORS": 16, "ALL_FREE": 16, "MOST_FREE": 16, "PANEL_CACHED_ENTRIES": 0}


@pytest.mark.parametrize("route", ["smo in blocks", "float32 panels", "smo, shrinking"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_many_violators_end_at_the_optimum(kind, route):
    X, y = data_for(kind, 250)
    model = getattr(svmqp, kind)(**({"nu": 0.7} if "Nu" in kind else {}))
    with internals.forced(route, **NOISY) as witness:
        model.fit(X, y)
    assert witness
    assert model.certificate_.status == "optimal"
    assert oracle.violation(model, X, y) <= model.tol


def test_free_variables_that_overflow_a_block_do_not_make_it_crawl(monkeypatch):
    """A block of only those that disagree most takes about a thousand rounds here."""
    X, y = make_classification(10000, 11, flip_y=0.1, random_state=0)
    sizes = {"FIRST_VIOLATORS": 32, "MOST_VIOLATORS": (32, 32, 32), "MOST_VIOLATORS_WHEN_SLOW": 32}
    sizes |= {"ALL_FREE": 200, "MOST_FREE": 200}
    internals.tune(monkeypatch, sizes | {"HELD_VARIABLES": 0, "HELD_COST": 0, "LAZY_VARIABLES": 0})
    model = svmqp.SVM().fit(X, y)
    assert np.count_nonzero((model.alpha_ > 0) & (model.alpha_ < 1)) > 400
    assert model.certificate_.status == "optimal"
    assert len(model.history_[0]) < 500

"""One feature of 1e8 leaves a linear kernel's matrix no digits for the others."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from svmqp import SVM


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_with_fewer_rows_than_features_the_primal_comes_before_the_dual(form):
    rng = np.random.default_rng(0)
    words = rng.random((200, 400)) * (rng.random((200, 400)) < 0.02)
    y = np.where(words @ rng.normal(size=400) > 0, 1, -1)
    X = np.column_stack([words, rng.uniform(0, 1e8, 200)])
    model = SVM(kernel="linear").fit(form(X), y)
    assert (model.certificate_.status, model.certificate_.solver) == ("optimal", "smo+primal")

    w = sparse.csr_array(model.coef_).toarray()[0]
    primal = w @ w / 2 + np.maximum(0, 1 - y * (X @ w + model.intercept_)).sum()
    dual = model.alpha_.sum() - np.square((model.alpha_ * y) @ X).sum() / 2
    assert_allclose(dual, primal, rtol=1e-8)

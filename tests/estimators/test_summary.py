import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

import svmqp
from svmqp import testing

X, Y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]


def test_three_points_have_a_margin_of_root_two_and_c_never_binds():
    text = svmqp.SVM(kernel="linear", C=10).fit(X, Y).summary()
    assert f"{2**0.5:.6g}" in text
    assert "2 of 3 rows: 2 free (on the margin), 0 bounded" in text
    assert "10 never binds" in text
    assert "dual 0.25, primal 0.25" in text
    assert repr(text) == text


def test_counts_are_those_of_the_multipliers():
    X, y = load_iris(return_X_y=True)
    model = svmqp.SVM(C=2).fit(X[50:], y[50:])
    bounded = np.sum(model.alpha_ == 2)
    free = np.sum(model.alpha_ > 0) - bounded
    assert f"{free} free (on the margin), {bounded} bounded" in model.summary()
    assert f"2 binds on {bounded} rows" in model.summary()


def test_a_hard_margin_has_no_c():
    assert "the margin is hard" in svmqp.SVM(C=None).fit(X, Y).summary()


def test_each_pair_of_classes_has_a_line():
    X, y = load_iris(return_X_y=True)
    model = svmqp.SVM().fit(X, np.array(["a", "b", "c"])[y])
    assert f"margin {model.pair('b', 'c').margin_:.4g}" in model.summary().splitlines()[-1]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [svmqp.NuSVC, svmqp.SVR, svmqp.NuSVR, svmqp.OneClassSVM])
def test_every_estimator_keeps_its_summary_in_a_file(kind, tmp_path):
    with pytest.raises(NotFittedError):
        kind().summary()
    model = kind().fit(*load_iris(return_X_y=True))
    svmqp.save(model, tmp_path / "model")
    assert svmqp.load(tmp_path / "model").summary() == model.summary()
    svmqp.save(model, tmp_path / "model", format="libsvm")
    assert f"{len(model.support_)};" in svmqp.load(tmp_path / "model").summary()


def test_what_a_program_prints_is_ascii(capsys):
    """Redirected output is often cp1252 or ASCII, where print fails on anything else."""
    X, y = load_iris(return_X_y=True)
    search = svmqp.SVRCV(Cs=[1], gammas=[1], verbose=True)
    for model in svmqp.SVM(verbose=True), svmqp.NuSVC(), svmqp.OneClassSVM(), search:
        print(model.fit(X, y), model.summary(), model.certificate_)
    print(svmqp.NotSeparableError(range(20)))
    with pytest.raises(ValueError, match="two test rows") as error:
        search.fit(X[49:52], y[49:52])
    print(error.value)
    for problem in testing.problems():
        print(problem, problem.why)
        for alpha in 0 * problem.y, problem.y:
            with pytest.raises(AssertionError) as error:
                testing.assert_optimal(problem, alpha)
            print(error.value)
    assert "".join(capsys.readouterr()).isascii()

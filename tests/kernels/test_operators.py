"""Every Gram matrix and every operator is the dense matrix of the definition."""

from functools import partial
from types import SimpleNamespace

import internals
import numpy as np
import oracle
import pytest
from internals import GRAMS, PADDING, RowCache, SharedRows, Team
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

N = 70  # more than a panel of 64
WAYS = [(way, kernel) for way, (_, kernels) in GRAMS.items() for kernel in kernels]
CACHED = [("dense", "rbf"), ("dense, float32", "poly"), ("panels, float32", "rbf")]


def samples(n, seed):
    X = np.maximum(np.random.default_rng(seed).normal(0.3, 1, (n, 6)), 0)
    X[:, 2] *= seed  # a feature that only new samples have
    X[3], X[5] = 0, X[4]
    return X


def sparse_step(rng, n, count):
    step = np.zeros(n)
    step[rng.choice(n, count, replace=False)] = rng.normal(size=count)
    return step


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["whole", "in small tasks"])
def team(request, monkeypatch):
    small = request.param != "whole"
    internals.tune(monkeypatch, internals.SMALL_TASKS if small else {})
    with Team(3 if small else 1) as team:
        yield team


@pytest.fixture
def make(monkeypatch, team):
    def make(way, kernel, features=6):
        """A Gram matrix, the true K, a check of equality in its precision, and the kernel."""
        settings = SimpleNamespace(kernel=kernel, gamma=0.3, degree=3 if features > 2 else 2)
        settings.coef0, X = 0.5, samples(N, 0)[:, :features]
        function = partial(oracle.kernel, settings, gamma=settings.gamma, dtype=float)
        gram = internals.gram(way, settings, function, X, monkeypatch, team)
        K = oracle.kernel(settings, X, X, settings.gamma).astype(float)
        digits = 2e-6 if "float32" in way else 1e-14
        return gram, K, partial(assert_allclose, rtol=0, atol=digits * np.abs(K).max()), function

    return make


def same_product(same, found, step, K):
    total = max(1, np.abs(step).sum())
    same(found / total, step @ K / total)


@pytest.mark.slow
@pytest.mark.parametrize("dear", [False, True])
@pytest.mark.parametrize(("way", "kernel"), WAYS)
def test_a_gram_matrix_and_its_parts(way, kernel, dear, make, team, rng, monkeypatch):
    internals.tune(monkeypatch, internals.DEAR if dear else {})
    gram, K, same, _ = make(way, kernel)
    for rows in np.arange(N), rng.integers(N, size=66), rng.permutation(66)[:17], np.array([4]):
        gram, K = gram.take(rows), K[np.ix_(rows, rows)]
        same(gram.matrix(team), K)
        same(gram.diagonal, np.diagonal(K))

        some = rng.permutation(len(K))[:40]
        weights, slots = rng.normal(size=len(some)), np.array([5, 0, 2])[: len(some)]
        store = np.full((6, len(K)), 7, gram.dtype)
        same_product(same, gram.sweep(some, weights, store, slots, team), weights, K[some])
        same(store[slots], K[some[:3]])
        assert_array_equal(np.delete(store, slots, axis=0), 7)
        same_product(same, gram.sweep(some, weights, store, slots[:0], team), weights, K[some])


@pytest.mark.parametrize(("way", "kernel"), WAYS)
def test_magnitudes_bound_the_values_and_their_rounding(way, kernel, make, team):
    gram, K, *_ = make(way, kernel)
    bound = np.outer(gram.magnitude, gram.magnitude)
    assert (np.abs(K) <= bound * (1 + 1e-6)).all()
    assert (np.abs(gram.matrix(team) - K) <= 8 * np.finfo(gram.dtype).eps * bound).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("way", "kernel"), [case for case in WAYS if not case[0].startswith(("pa", "sh", "pr"))]
)
def test_blocks_for_new_samples(way, kernel, form, make):
    (gram, _, same, function), new = make(way, kernel), samples(9, 1)
    K = function(new, samples(N, 0))
    same(gram.block(gram.queries(form(new))), K)
    same(gram.take(np.arange(N)[::-2]).block(gram.queries(form(new)), slice(3, 9)), K[:, -7:-19:-2])


OPERATORS = [
    *(("cached", way, kernel) for way, kernel in WAYS if kernel == GRAMS[way][1][0]),
    ("held", "dense", "rbf"),
    ("centred", "dense", "linear"),
    ("centred", "dense, no room", "linear"),
    ("in place", "dense", "linear"),
    ("in place", "wide", "linear"),
]


@pytest.mark.parametrize("copies", [1, 2])  # a regression has two variables for each row
@pytest.mark.parametrize(("name", "way", "kernel"), OPERATORS)
def test_an_operator_and_its_parts(name, way, kernel, copies, make, team, rng):
    (gram, K, same, _), row = make(way, kernel), np.tile(np.arange(N), copies)
    operator, K = internals.operator(name, gram, row, team), K[np.ix_(row, row)]
    for _ in range(3):
        n = len(K)
        same(operator.diagonal, np.diagonal(K))
        for count in 0, 1, 3, n // 2, n:
            step = sparse_step(rng, n, count)
            same_product(same, operator.times(step, rng.random(n) < 0.5), step, K)
            same_product(same, operator.times(step), step, K)

        some = np.sort(rng.choice(n, 2 * n // 3, replace=False))
        block, K = operator.block(some), K[np.ix_(some, some)]
        same(block.matrix, K)
        assert_array_equal(block.magnitude, operator.magnitude[some])
        values, slots, source, diagonal = block.rows()
        assert_allclose(diagonal, np.diagonal(K), rtol=1e-5, atol=1e-6)
        if source is None:
            same(values[slots[:-1]], K)
        else:  # SMO computes them
            assert_array_equal(slots, -1)
        operator = operator.take(some)


@pytest.mark.parametrize(("name", "way", "kernel"), OPERATORS)
def test_an_operator_knows_its_error(name, way, kernel, make, team, rng):
    gram, K, *_ = make(way, kernel)
    operator = internals.operator(name, gram, np.arange(N), team)
    assert operator.approximate == ("float32" in way)
    for beta in rng.normal(size=N), np.ones(N), 1e6 * sparse_step(rng, N, 5):
        product, mass = operator.times(beta), operator.magnitude @ np.abs(beta)
        error = np.abs(product - K.astype(np.longdouble) @ beta)
        if operator.approximate:
            bounds = list(operator.error_bounds(beta, product))
            assert bounds
        elif name in ("centred", "in place"):
            bounds = [4 * operator.score_error(operator.weights(beta), mass)]
        else:  # an estimate of the size of the error, and not of its worst case
            bounds = [4 * operator.error(beta, mass)]
        for bound in bounds:
            assert (error <= bound).all()
            assert (
                bound <= (1e-4 if operator.approximate else 1e-13) * mass * operator.magnitude.max()
            ).all()
    exact = operator.exact if operator.approximate else operator
    assert not exact.approximate
    assert_allclose(exact.times(beta), K @ beta, atol=1e-13 * np.abs(K @ beta).max())


@pytest.mark.parametrize(
    ("name", "kernel", "rank"),
    [("centred", "linear", 2), ("held", "poly", 6), ("cached", "poly", 6), ("held", "rbf", 0)],
)
def test_features_multiply_to_the_kernel(name, kernel, rank, make, team, rng):
    gram, K, *_ = make("dense", kernel, features=2)
    operator = internals.operator(name, gram, np.arange(N), team)
    Z = operator.factor
    assert (0 if Z is None else Z.shape[1]) == rank
    if rank:
        assert_allclose(Z @ Z.T, K, atol=1e-12 * K.max())
    if name == "centred":
        some = rng.permutation(N)[:9]
        assert_array_equal(operator.features(some), Z[some])


@pytest.mark.parametrize("costs", [internals.DEAR, internals.VERY_DEAR], ids=["dear", "very dear"])
@pytest.mark.parametrize("room", [0, 1, 2, 9, N])  # rows
@pytest.mark.parametrize(("way", "kernel"), CACHED)
def test_a_cache_is_right_within_any_budget(way, kernel, room, costs, make, team, rng, monkeypatch):
    internals.tune(monkeypatch, costs)
    gram, K, same, _ = make(way, kernel)
    budget = room * N * np.dtype(gram.dtype).itemsize
    cache = RowCache(gram, budget, team)

    def use(cache, K, count):
        rows, weights = rng.permutation(len(K))[:count], rng.normal(size=count)
        wanted = np.flatnonzero(rng.random(len(K)) < 0.7)
        same_product(same, cache.times(rows, weights, wanted), weights, K[rows])
        some = rng.permutation(len(K))[:12]
        same(cache.block(some), K[np.ix_(some, some)])
        assert cache.store.nbytes <= budget

    for count in 1, 2, 3, 8, 30, 5, N, 20:  # so that it grows
        use(cache, K, count)
        part = rng.permutation(N)[:30]
        borrower = cache.lend(gram.take(part))
        for _ in range(count % 3):
            use(borrower, K[np.ix_(part, part)], 20)
    use(cache.hand_over(gram), K, N)
    use(cache, K, N)


def test_a_cache_takes_memory_as_rows_need_it_and_computes_none_twice(make, team, monkeypatch):
    gram, K, same, _ = make("dense", "rbf")
    cache, computed, sweep = RowCache(gram, 2**50, team), [], gram.sweep
    monkeypatch.setattr(
        gram, "sweep", lambda rows, *rest: computed.extend(rows) or sweep(rows, *rest)
    )
    for count in 1, 2, 5, 11, 30, N, N:
        rows, weights = np.arange(count), np.ones(count)
        same_product(same, cache.times(rows, weights, rows), weights, K[rows])
        assert cache.store.nbytes <= 8 * K[rows].nbytes
    assert sorted(computed) == list(range(N))


@pytest.mark.parametrize("fetching", [{}, internals.FETCHING], ids=["at once", "on demand"])
@pytest.mark.parametrize(
    ("way", "kernel"), [case for case in WAYS if "float32" not in case[0]][::3]
)
def test_the_rows_that_a_stack_shares(way, kernel, fetching, make, team, rng, monkeypatch):
    internals.tune(monkeypatch, fetching)
    gram, K, same, _ = make(way, kernel)
    column = np.array([np.arange(20), np.r_[60:70, 5:15], rng.permutation(N)[:20]])
    column[1, 7:10] = column[1, 19] = column[2, 0] = PADDING
    operator, real = SharedRows(gram, column, team, None), column != PADDING
    for count in 1, 2, 9, 20:
        steps = np.array([sparse_step(rng, 20, count) for _ in column]) * real
        for found, step, rows, kept in zip(operator.times(steps), steps, column, real, strict=True):
            same_product(same, found, step, K[np.ix_(rows, rows)] * kept)

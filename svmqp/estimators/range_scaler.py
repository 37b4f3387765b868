"""The scaling of `svmqp scale` and `svmqp tune`, as a step of a pipeline."""

from typing import Any, Self

from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from svmqp.estimators.base import public
from svmqp.estimators.glossary import documented
from svmqp.estimators.step import Step
from svmqp.preprocessing.ranges import Ranges, measure_ranges
from svmqp.runtime.arrays import Rows


@public
@documented
class RangeScaler(OneToOneFeatureMixin, Step):
    """Scale each feature from its training range to [lower, upper].

    Unlike `MinMaxScaler` it takes sparse data, and it sets constant features to 0.

    Parameters
    ----------
    lower : float, default=-1.0
        What a feature's smallest training value becomes.
    upper : float, default=1.0
        What its largest becomes.
    clip : bool, default=False
        Whether new values beyond the training range count as its ends.

    Attributes
    ----------
    ranges_ : Ranges
        The training range of each feature.
    <input attributes>

    Examples
    --------
    >>> from svmqp import RangeScaler
    >>> RangeScaler().fit([[10], [30]]).transform([[10], [25], [40]]).tolist()
    [[-1.0], [0.5], [2.0]]
    """

    _learns = "ranges_", Ranges

    def __init__(self, lower: float = -1.0, upper: float = 1.0, clip: bool = False) -> None:
        self.lower, self.upper, self.clip = lower, upper, clip

    def fit(self, X: Any, y: Any = None) -> Self:
        """Measure the range of each feature.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The rows to measure.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted scaler.

        Examples
        --------
        >>> from svmqp import RangeScaler
        >>> RangeScaler().fit([[10, 1], [30, 2]]).n_features_in_
        2
        """
        if not self.lower < self.upper:
            raise ValueError(f"lower must be below upper. Got {self.lower} and {self.upper}.")
        X = validate_data(self, X, accept_sparse="csr")
        self.ranges_ = measure_ranges(X, self.lower, self.upper, bool(self.clip))
        return self

    def transform(self, X: Any) -> Rows:
        """Scale rows by the ranges that `fit` measured.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The rows to scale.

        Returns
        -------
        ndarray or sparse matrix
            The scaled rows.

        Examples
        --------
        >>> from svmqp import RangeScaler
        >>> RangeScaler(0, 1, clip=True).fit([[10], [30]]).transform([[20], [99]]).tolist()
        [[0.5], [1.0]]
        """
        check_is_fitted(self)
        return self.ranges_.apply(validate_data(self, X, accept_sparse="csr", reset=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

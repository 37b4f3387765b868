"""The scaling of `svmqp scale` and `svmqp tune`, as a step of a pipeline."""

from typing import Any, Self

from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from svmqp.estimators.base import public
from svmqp.estimators.step import Step
from svmqp.model.ranges import Ranges, measure_ranges
from svmqp.runtime.arrays import Rows


@public
class RangeScaler(OneToOneFeatureMixin, Step):
    """Scale each feature from its training range to [lower, upper].

    Unlike `MinMaxScaler` it takes sparse data, and it sets constant features to 0. With `clip`,
    new values beyond the training range count as its ends.
    """

    _learns = "ranges_", Ranges

    def __init__(self, lower: float = -1.0, upper: float = 1.0, clip: bool = False) -> None:
        self.lower, self.upper, self.clip = lower, upper, clip

    def fit(self, X: Any, y: Any = None) -> Self:
        if not self.lower < self.upper:
            raise ValueError(f"lower must be below upper. Got {self.lower} and {self.upper}.")
        X = validate_data(self, X, accept_sparse="csr")
        self.ranges_ = measure_ranges(X, self.lower, self.upper, bool(self.clip))
        return self

    def transform(self, X: Any) -> Rows:
        check_is_fitted(self)
        return self.ranges_.apply(validate_data(self, X, accept_sparse="csr", reset=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

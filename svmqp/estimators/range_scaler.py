"""The scaling of `svmqp scale` and `svmqp tune`, as a step of a pipeline."""

from typing import Any, Self

from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from svmqp import schema
from svmqp.estimators.base import public
from svmqp.model.ranges import Ranges, measure_ranges
from svmqp.runtime.arrays import Rows


@public
class RangeScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Scale each feature from its training range to [lower, upper].

    Unlike `MinMaxScaler` it takes sparse data, and it sets constant features to 0.
    """

    def __init__(self, lower: float = -1.0, upper: float = 1.0) -> None:
        self.lower, self.upper = lower, upper

    def fit(self, X: Any, y: Any = None) -> Self:
        if not self.lower < self.upper:
            raise ValueError(f"lower must be below upper. Got {self.lower} and {self.upper}.")
        X = validate_data(self, X, accept_sparse="csr")
        self.ranges_ = measure_ranges(X, self.lower, self.upper)
        return self

    def transform(self, X: Any) -> Rows:
        check_is_fitted(self)
        return self.ranges_.apply(validate_data(self, X, accept_sparse="csr", reset=False))

    def __getstate__(self) -> schema.State:
        own = vars(self).copy()
        ranges = own.pop("ranges_", None)
        return schema.to_pickle(own, ranges and schema.attributes(ranges, schema.RANGES))

    def __setstate__(self, pickled: schema.State) -> None:
        own, state = schema.from_pickle(pickled)
        self.__dict__.update(own)
        if state is not None:
            self.ranges_ = Ranges(**schema.entries(state, schema.RANGES))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

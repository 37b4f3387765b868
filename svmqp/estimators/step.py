"""What our transformers share."""

from typing import ClassVar

from sklearn.base import BaseEstimator, TransformerMixin

from svmqp import schema
from svmqp.estimators.exportable import Exportable


class Step(Exportable, TransformerMixin, BaseEstimator):
    """It learns one dataclass of plain values, and pickles that without naming its class."""

    _learns: ClassVar[tuple[str, type]]  # the attribute and its class

    def __getstate__(self) -> schema.State:
        own = vars(self).copy()
        learned = own.pop(self._learns[0], None)
        return schema.to_pickle(own, learned and vars(learned))

    def __setstate__(self, pickled: schema.State) -> None:
        (name, kind), (own, state) = self._learns, schema.from_pickle(pickled)
        self.__dict__.update(own)
        if state is not None:
            setattr(self, name, kind(**state))

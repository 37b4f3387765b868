"""What all front-ends share."""

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

# What a front-end makes of one image, step by step, for `svmqp.plot.stages`. A 2-D array is a
# picture, or if complex a gradient dx + i·dy; (rows, columns, directions) are histograms; a 1-D
# array is plain values.
Stages = dict[str, np.ndarray]


class FrontEnd(TransformerMixin, BaseEstimator):
    """A transformer from images, (n, h, w) or flat square rows, to features, (n, d)."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = True
        return tags


class FixedFrontEnd(FrontEnd):
    """A front-end that learns nothing, so that `transform` works without `fit`."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

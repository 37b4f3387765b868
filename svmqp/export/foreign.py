"""Where skl2onnx's form of a common scikit-learn step would not run, or not agree with it."""

import sys
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from onnx import helper
from skl2onnx.common.data_types import StringTensorType, guess_numpy_type
from skl2onnx.operator_converters.one_hot_encoder import convert_sklearn_one_hot_encoder
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from svmqp.export.converters import hand_over, new_graph
from svmqp.export.graph import Value, side_by_side
from svmqp.export.transformers import filled

# skl2onnx's stand-in for scikit-learn's default token_pattern, and one that means the same.
ASCII_WORDS, WORDS = b"[a-zA-Z0-9_]+", rb"[\p{L}\p{N}_]{2,}"


def _convert_imputer(scope: Any, operator: Any, container: Any) -> None:
    """ONNX's operator for it takes neither float64 nor text."""
    imputer, graph, kind = operator.raw_operator, new_graph(scope), operator.inputs[0].type
    if imputer.add_indicator:
        raise ValueError("add_indicator=True has no converter")
    X = side_by_side([Value(graph, x.full_name) for x in operator.inputs])
    kept, missing = np.flatnonzero(~pd.isna(imputer.statistics_)), imputer.missing_values
    dtype, gap = (
        (str, "") if isinstance(kind, StringTensorType) else (guess_numpy_type(kind), np.nan)
    )
    missing = np.array(gap if pd.isna(missing) else missing, dtype)
    result = filled(X.take(kept), missing, imputer.statistics_[kept].astype(dtype))
    hand_over([result], operator, container)


def _imputer_shapes(operator: Any) -> None:
    width = int((~pd.isna(operator.raw_operator.statistics_)).sum())
    operator.outputs[0].type = type(operator.inputs[0].type)([None, width])


def _convert_one_hot(scope: Any, operator: Any, container: Any) -> None:
    """A gap in text may be a category, and it comes as ""."""
    encoder = operator.raw_operator = copy(operator.raw_operator)
    encoder.categories_ = [
        np.where(pd.isna(known), "", known) if isinstance(known[0], str) else known
        for known in encoder.categories_
    ]
    convert_sklearn_one_hot_encoder(scope, operator, container)


CONVERTERS = {SimpleImputer: _convert_imputer, OneHotEncoder: _convert_one_hot}
SHAPES = {SimpleImputer: _imputer_shapes}


def mend_text_nodes(graph: Any) -> None:
    for node in graph.node:
        if node.op_type == "StringNormalizer" and sys.platform == "linux":
            node.attribute.append(
                helper.make_attribute("locale", "C.UTF-8")
            )  # containers lack en_US
        for attribute in node.attribute:
            if attribute.name == "tokenexp" and attribute.s == ASCII_WORDS:
                attribute.s = WORDS

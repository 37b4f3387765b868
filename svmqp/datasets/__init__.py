"""Handwritten digits: MNIST and Semeion, and two smaller sets that need no network.

`CATALOGUE` is a dict of the files that can be downloaded. It maps a name, such as "semeion" or
"mnist test labels", to a `PublishedFile`.
"""

from svmqp.datasets.catalogue import CATALOGUE, PublishedFile
from svmqp.datasets.download import DownloadError
from svmqp.datasets.loaders import (
    Digits,
    load_mnist,
    load_mnist_sample,
    load_semeion,
    load_uci_digits,
)
from svmqp.datasets.semeion import read_semeion
from svmqp.errors import DataError
from svmqp.files.data.idx import read_idx

__all__ = [
    "CATALOGUE",
    "DataError",
    "Digits",
    "DownloadError",
    "PublishedFile",
    "load_mnist",
    "load_mnist_sample",
    "load_semeion",
    "load_uci_digits",
    "read_idx",
    "read_semeion",
]

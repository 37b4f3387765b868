"""The published files: where they come from, and how to recognise them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PublishedFile:
    """One file of a data set.

    Attributes
    ----------
    folder : str
        Its folder, in the cache and on a mirror.
    name : str
        Its name there.
    mirrors : tuple of str
        The addresses under which that folder is published.
    sha256 : str
        The checksum of the download.
    values_sha256 : str
        The checksum of the numbers in it, one byte each. It also recognises a copy that was
        unpacked, or saved with other line endings.

    Examples
    --------
    >>> from svmqp.datasets import CATALOGUE
    >>> CATALOGUE["semeion"].name
    'semeion.data'
    """

    folder: str
    name: str
    mirrors: tuple[str, ...]
    sha256: str
    values_sha256: str


_MNIST_MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com",
    "https://storage.googleapis.com/cvdf-datasets",
)
_UCI_MIRRORS = ("https://archive.ics.uci.edu/ml/machine-learning-databases",)

CATALOGUE = {
    "mnist train images": PublishedFile(
        "mnist",
        "train-images-idx3-ubyte.gz",
        _MNIST_MIRRORS,
        sha256="440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        values_sha256="741c988805d008ac6e4c904b69001ba184c24b2c540a4ef403f4c71b676cf757",
    ),
    "mnist train labels": PublishedFile(
        "mnist",
        "train-labels-idx1-ubyte.gz",
        _MNIST_MIRRORS,
        sha256="3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        values_sha256="1feba77c54802fa5339a11837ea4b2866434b83314ec45192930f1df69120c13",
    ),
    "mnist test images": PublishedFile(
        "mnist",
        "t10k-images-idx3-ubyte.gz",
        _MNIST_MIRRORS,
        sha256="8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        values_sha256="6d87418db22cc8025d05968bec9bd5c3932904b23485740db143a061a2c9d161",
    ),
    "mnist test labels": PublishedFile(
        "mnist",
        "t10k-labels-idx1-ubyte.gz",
        _MNIST_MIRRORS,
        sha256="f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        values_sha256="ddeff807876a9661a1110d45c266c86239a3a1b7d37da0c3716a7a683c852ff5",
    ),
    "semeion": PublishedFile(
        "semeion",
        "semeion.data",
        _UCI_MIRRORS,
        sha256="f43228ae3da5ea6a3c95069d53450b86166770e3b719dcc333182128fe08d4b1",
        values_sha256="8e0ce9435c3005eed03c83867f1426977adfa0e73a6c1d2faf83a0a37e19516c",
    ),
}

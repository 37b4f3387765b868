"""What the suite times."""

from dataclasses import dataclass, field
from typing import Any

ALL_PEERS = ("libsvm", "oneDAL", "AOCL-DA")


@dataclass(frozen=True)
class Workload:
    group: str
    data: str
    parameters: dict[str, Any] = field(default_factory=dict)
    estimator: str = "SVC"
    dtype: str = "float64"
    peers: tuple[str, ...] = ALL_PEERS
    slow: tuple[str, ...] = ()  # solvers that --quick leaves out
    cache_mb: int = 2000

    @property
    def name(self) -> str:
        parts = [self.data, *(f"{key}={value}" for key, value in self.parameters.items())]
        parts += [self.estimator] * (self.estimator != "SVC")
        parts += ["float32"] * (self.dtype == "float32")
        return ", ".join(parts + [f"cache {self.cache_mb} MB"] * (self.cache_mb != 2000))


LIBSVM, EVERYONE = ("libsvm",), ("svmqp", *ALL_PEERS, "LIBLINEAR")
LINEAR = {"kernel": "linear"}
_RBF = [
    ("svmguide1", 2, ()),
    ("ijcnn1", 32, ()),
    ("usps", 10, ()),
    ("letter", 10, ()),
    ("MNIST 6-vs-4", 10, ()),
    ("a9a", 1, LIBSVM),
    ("w8a", 1, LIBSVM),
    ("MNIST", 10, ALL_PEERS),
]

WORKLOADS = [
    *(Workload("RBF, float64", data, {"C": C}, slow=slow) for data, C, slow in _RBF),
    # libsvm converts float32 to float64, so its slow runs are not repeated.
    *(
        Workload(
            "RBF, float32",
            data,
            {"C": C},
            dtype="float32",
            peers=ALL_PEERS[1:] if slow else ALL_PEERS,
            slow=slow,
        )
        for data, C, slow in _RBF
    ),
    Workload("Sparse", "a9a sparse", slow=LIBSVM),
    Workload("Sparse", "w8a sparse", slow=LIBSVM),
    Workload("Sparse", "sector sparse", {"C": 10}, peers=ALL_PEERS[:2], slow=ALL_PEERS),
    Workload("Linear", "a9a sparse", LINEAR, peers=EVERYONE[1:], slow=ALL_PEERS),
    Workload("Linear", "svmguide1 unscaled", LINEAR, peers=EVERYONE[1:], slow=EVERYONE[1:]),
    Workload("Linear", "sector sparse", LINEAR, peers=ALL_PEERS[:2], slow=ALL_PEERS),
    Workload(
        "Linear", "generated 1,000,000 x 50", LINEAR, peers=("libsvm", "LIBLINEAR"), slow=EVERYONE
    ),
    Workload("Other formulations", "usps", {"kernel": "poly", "C": 10}),
    Workload("Other formulations", "ijcnn1", {"kernel": "poly", "coef0": 1}),
    Workload("Other formulations", "cpusmall", {"C": 10}, "SVR"),
    Workload("Other formulations", "California", {}, "SVR", slow=LIBSVM),
    Workload("Other formulations", "ijcnn1", {"nu": 0.1}, "NuSVC"),
    Workload("Other formulations", "cpusmall", {"nu": 0.5}, "NuSVR"),
    Workload("Other formulations", "ijcnn1", {"nu": 0.1}, "OneClassSVM", peers=LIBSVM),
    *(Workload("Range of C", "ijcnn1", {"C": C}) for C in (0.01, 1, 100, 10_000)),
    Workload("Range of C", "svmguide1", {"C": 10_000}),
    *(Workload("Small", data) for data in ("heart 100 rows", "splice 400 rows")),
    Workload("Small", "MNIST 6-vs-4 400 rows"),
    *(Workload("Not tuned on", data, {"C": 10}) for data in ("splice", "phishing", "mushrooms")),
    Workload("Not tuned on", "pendigits", {"C": 10}),
    Workload("Not tuned on", "abalone", {"C": 10}, "SVR"),
    Workload("Not tuned on", "generated 40,000 x 5", slow=LIBSVM),
    Workload("Not tuned on", "generated 6,000 x 1,500", slow=LIBSVM),
    Workload("Not tuned on", "generated 12,000 x 40, 5 classes", slow=LIBSVM),
    Workload("Scale", "generated 500,000 x 10", peers=(), slow=EVERYONE),
    Workload("Scale", "MNIST 6-vs-4", {"C": 10}, peers=(), cache_mb=4),
    Workload("Scale", "ijcnn1", {"C": 32}, peers=(), cache_mb=5),
]

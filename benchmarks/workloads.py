"""What the suite times, in groups. A third of each group is held out of profiling."""

from dataclasses import dataclass, field, replace
from typing import Any

OURS, BASELINE = "svmqp", "baseline"  # the second is another checkout of svmqp
PEERS = ("libsvm", "oneDAL", "AOCL-DA")
LIBSVM, THREADED = PEERS[:1], PEERS[1:]
# The first has scikit-learn's defaults.
LINEAR_PEERS = (
    *("scikit-learn", "multicore dual", "multicore primal"),
    *("other dual", "Snap ML", "ReHLine"),
)
DEFAULTS = LINEAR_PEERS[:1]
EQUAL = "equally good"  # stands for the fastest of them that reaches our objective
SEARCH = "SVMCV"
CACHE_MB = 2000


@dataclass(frozen=True)
class Workload:
    data: str
    parameters: dict[str, Any] = field(default_factory=dict)
    estimator: str = "SVC"
    rows: int | None = None  # only this many, drawn at random
    dtype: str = "float64"
    peers: tuple[str, ...] = PEERS
    slow_peers: tuple[str, ...] = ()  # only --thorough runs these
    cap: float = 10  # seconds until a peer is stopped
    memory: bool = False  # measure the peak, which takes a new process
    held_out: bool = False
    group: str = ""

    @property
    def name(self) -> str:
        parts = [self.data + (f" ({self.rows:,} rows)" if self.rows else "")]
        parts += [self.estimator] * (self.estimator not in ("SVC", "LinearSVC", SEARCH))
        parts += [f"{key}={value}" for key, value in self.parameters.items()]
        return ", ".join(parts + ["float32"] * (self.dtype == "float32"))

    @property
    def title(self) -> str:
        return f"{self.group}: {self.name}"

    @property
    def kernel(self) -> str:
        return self.parameters.get("kernel", "rbf")

    @property
    def is_primal(self) -> bool:
        """Whether an answer is weights alone, to be judged by their objective."""
        return self.estimator in ("LinearSVC", "LinearSVR")


def _group(tuned_on: list[Workload], held_out: list[Workload], **shared: Any) -> list[Workload]:
    marked = [*tuned_on, *(replace(workload, held_out=True) for workload in held_out)]
    return [replace(workload, **shared) for workload in marked]


def _in_both_precisions(*workloads: Workload) -> list[Workload]:
    return [replace(each, dtype=dtype) for each in workloads for dtype in ("float64", "float32")]


def _linear(data: str, *timed: str, lacking: tuple[str, ...] = (), **more: Any) -> Workload:
    """Against the `timed` peers, or else all that are not `lacking` the formulation."""
    able = tuple(peer for peer in LINEAR_PEERS if peer not in lacking)
    slow = tuple(peer for peer in able if timed and peer not in timed)
    return Workload(data, peers=timed or able, slow_peers=slow, **{"estimator": "LinearSVC"} | more)


W = Workload
C10, LINEAR, PROBABILITY = {"C": 10}, {"kernel": "linear"}, {"probability": True}
POLY, SIGMOID = {"kernel": "poly", "coef0": 1}, {"kernel": "sigmoid", "gamma": 0.01}
PRECOMPUTED = {"kernel": "precomputed", "C": 10}
LAPLACIAN, CHI2 = ({"kernel": kernel, "gamma": 0.5} for kernel in ("laplacian", "chi2"))
ONE_SECOND = {"time_limit": 1}
# Where libsvm needs several times as long as the other two.
NO_LIBSVM: dict[str, Any] = {"peers": THREADED, "slow_peers": LIBSVM}
# Where those two need a millisecond or so for each of many thousand pairs.
ONLY_LIBSVM: dict[str, Any] = {"peers": LIBSVM, "slow_peers": THREADED}
MULTICORE = ("multicore dual", "multicore primal")
NO_PRIMAL = ("multicore primal", "other dual")
NO_L1 = ("multicore dual", "other dual", "Snap ML", "ReHLine")

GROUPS = {
    "small": _group(
        [
            W("heart", rows=50),
            W("iris"),
            W("heart", LINEAR),
            W("breast cancer"),
            W("MNIST 6-vs-4", LINEAR, rows=400),
            W("MNIST 6-vs-4", rows=800),
            W("splice", C10),
            W("digits", C10),
            W("letter", C10, rows=2000),
            W("svmguide1", POLY, rows=2000),
            W("breast cancer", SIGMOID),
            W("usps", PRECOMPUTED, rows=2000, peers=LIBSVM),
            W("pendigits", LAPLACIAN, rows=1000, peers=LIBSVM),
            W("pendigits", CHI2, rows=1000, peers=LIBSVM),
            W("splice", {"nu": 0.3}, "NuSVC", rows=400),
            W("abalone", C10, "SVR", rows=1000),
            W("cpusmall", {"nu": 0.5}, "NuSVR", rows=500),
            W("breast cancer", {"nu": 0.1}, "OneClassSVM", peers=LIBSVM),
        ],
        [
            W("wine", LINEAR),
            W("svmguide3", C10),
            W("pendigits", POLY, rows=600),
            W("phishing", SIGMOID, rows=1500),
            W("svmguide3", PRECOMPUTED, rows=500, peers=LIBSVM),
            W("letter", {"nu": 0.2}, "NuSVC", rows=1000),
            W("diabetes", LINEAR, "SVR"),
            W("California", {"nu": 0.3}, "NuSVR", rows=2000),
            W("mammography", {"nu": 0.05}, "OneClassSVM", rows=2000, peers=LIBSVM),
        ],
    ),
    "classes": _group(
        [
            W("100 classes of 20 x 128", LINEAR, cap=4),
            W("100 classes of 20 x 128", PROBABILITY, peers=LIBSVM),
            W("300 classes of 10 x 20", **ONLY_LIBSVM),
            W("300 classes of 10 x 20", PROBABILITY, peers=LIBSVM),
            W("100 classes of 50 x 64", cap=4),
            W("1,000 classes of 5 x 32", **ONLY_LIBSVM),
        ],
        [
            W("200 classes of 15 x 256", C10, **ONLY_LIBSVM),
            W("150 classes of 8 x 64", LINEAR | PROBABILITY, peers=LIBSVM),
            W("600 classes of 6 x 48", LINEAR, **ONLY_LIBSVM),
        ],
        memory=True,
    ),
    "dense": _group(
        _in_both_precisions(
            W("MNIST, 50 PCA scores", C10, rows=2000),
            W("MNIST, 30 PCA scores, 0 or not", C10, rows=50_000),
            W("MNIST, standardised", C10, rows=3000),
            W("California, dear or cheap", C10, rows=10_000),
            W("California, dear or cheap, clipped", C10, rows=10_000),
            W("embeddings 5,000 x 384", C10),
        ),
        _in_both_precisions(
            W("mammography", C10),
            W("usps, 40 PCA scores", C10),
            W("embeddings 4,000 x 256, with outliers", C10),
        ),
    ),
    "large": _group(
        [
            W("svmguide1", {"C": 2}),
            W("svmguide1", {"C": 10_000}),
            *(W("ijcnn1", {"C": C}) for C in (0.01, 32, 10_000)),
            W("ijcnn1", {"C": 32, "cache_size": 5}, peers=()),
            W("ijcnn1", {"nu": 0.1}, "NuSVC"),
            W("ijcnn1", {"nu": 0.1}, "OneClassSVM", peers=LIBSVM),
            W("usps", C10),
            W("letter", C10),
            W("MNIST 6-vs-4", C10),
            W("MNIST", C10, cap=15, memory=True),
            W("a9a", dtype="float32", **NO_LIBSVM),
            W("w8a sparse", peers=("AOCL-DA",), slow_peers=PEERS[:2]),
            W("sector sparse", C10, peers=("oneDAL",), slow_peers=LIBSVM),
            W("a9a sparse", LINEAR, peers=(*THREADED, "LIBLINEAR"), slow_peers=LIBSVM),
            W("svmguide1 unscaled", LINEAR),
            W("generated 1,000,000 x 50", LINEAR, peers=("LIBLINEAR",), slow_peers=LIBSVM),
            W("cpusmall", C10, "SVR"),
            W("pendigits", LAPLACIAN, rows=5000, peers=LIBSVM),
        ],
        [
            W("phishing", C10),
            W("mushrooms", C10),
            W("pendigits", C10, dtype="float32"),
            W("pendigits", CHI2, rows=5000, peers=LIBSVM),
            W("usps", POLY),
            W("abalone", {"nu": 0.5}, "NuSVR"),
            W("California", {}, "SVR", **NO_LIBSVM),
            W("generated 40,000 x 5", **NO_LIBSVM),
            W("generated 6,000 x 1,500", **NO_LIBSVM),
            W("generated 12,000 x 40, 5 classes", **NO_LIBSVM),
        ],
    ),
    "degenerate": _group(
        [
            # The best f is −1 everywhere.
            W("Caltech digits, 3 or not", POLY | {"degree": 2, "gamma": 1, "C": 0.01}),
            W("noise x 4", {"nu": 0.2}, "NuSVC", rows=3000, peers=LIBSVM),
            W("noise x 4", {"C": None}, rows=10_000, peers=()),
            W("noise x 4", LINEAR | {"C": None}, rows=10_000, peers=()),
        ],
        [
            W("Caltech digits, 8 or not", LINEAR),
            W("noise x 2", {"nu": 0.1}, "NuSVC", rows=2000, peers=LIBSVM),
        ],
    ),
    "probability": _group(
        [W(f"half of {data}", C10 | PROBABILITY) for data in ("usps", "pendigits", "ijcnn1")]
        + [W("half of splice", C10 | PROBABILITY)],
        [W(f"half of {data}", C10 | PROBABILITY) for data in ("digits", "svmguide1")],
        peers=LIBSVM,
    ),
    "linear": _group(
        [
            _linear("sector sparse", *DEFAULTS, "multicore dual", "ReHLine"),
            _linear("a9a sparse"),
            _linear("w8a sparse"),
            _linear("MNIST", *DEFAULTS, "multicore primal", "Snap ML", "ReHLine", cap=30),
            _linear("text 100,000, 2 classes", *DEFAULTS, *MULTICORE),
            W("text 100,000, 2 classes", LINEAR, peers=("LIBLINEAR",)),
            _linear("text 1,000,000, 2 classes", *DEFAULTS, *MULTICORE, cap=25, memory=True),
            _linear("text 100,000, 20 classes", *DEFAULTS, *MULTICORE, cap=15),
            _linear("embeddings 10,000 x 384, 30 classes", *DEFAULTS, "Snap ML", "ReHLine"),
            _linear("embeddings 10,000 x 128, 1,000 classes", "Snap ML", "ReHLine", cap=12),
            _linear("text 100,000, 2 classes", parameters={"penalty": "l1"}, lacking=NO_L1),
            _linear("ijcnn1", parameters={"loss": "hinge"}, lacking=NO_PRIMAL),
        ],
        [
            _linear("text 1,000,000, 20 classes", "multicore primal", cap=45),
            _linear("sector sparse", parameters={"penalty": "l1"}, lacking=NO_L1, cap=15),
            _linear("usps"),
            _linear("phishing", parameters={"loss": "hinge"}, lacking=NO_PRIMAL),
            _linear("embeddings 20,000 x 256, 10 classes", *DEFAULTS, "ReHLine", dtype="float32"),
            _linear("California", estimator="LinearSVR", lacking=(*NO_PRIMAL, "Snap ML")),
        ],
    ),
    "search": _group(
        [
            W("splice"),
            W("svmguide1", rows=2000),
            W("MNIST 6-vs-4", rows=800),
            W("usps", rows=700),
            W("ijcnn1", rows=2500),
            W("a9a", rows=1000),
        ],
        [W("phishing", rows=1500), W("w8a", rows=1200), W("MNIST", rows=500)],
        estimator=SEARCH,
        cap=25,
        **ONLY_LIBSVM,
    ),
    "limit": _group(
        [
            W("noise x 50", ONE_SECOND),
            W("noise x 50", ONE_SECOND, "OneClassSVM"),
            W("noise x 50", ONE_SECOND, "NuSVC"),
            W("300 classes of 10 x 20", ONE_SECOND),
        ],
        [
            W("noise x 50", ONE_SECOND, "NuSVR"),
            W("MNIST", ONE_SECOND | PROBABILITY),
        ],
        peers=(),
    ),
    "first": _group([W("iris"), W("ijcnn1", rows=5000)], [W("abalone", {}, "SVR")], peers=LIBSVM),
    "qp": _group(
        [W("MNIST 6-vs-4", {"solver": "qp"} | more, rows=400) for more in (LINEAR, C10)],
        [W("MNIST 6-vs-4", {"solver": "qp"} | C10, rows=1200)],
        peers=("textbook",),
    ),
}
WORKLOADS = [replace(each, group=name) for name, group in GROUPS.items() for each in group]

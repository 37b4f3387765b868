"""The options of each command. Nothing heavy is imported here."""

import argparse
import math

from svmqp.cli.arguments import Parser, UsageError, encoding, integer, number, one_of, powers_of_two
from svmqp.files.models.names import KERNELS, KINDS, LINEAR_TYPES

FINITE = number("a number")
POSITIVE = number("a positive number", lambda x: 0 < x < math.inf)
NOT_NEGATIVE = number("a number, at least 0", lambda x: 0 <= x < math.inf)
COST = number("a positive number, or inf for a hard margin", lambda x: x > 0)
SHARE = number("above 0 and at most 1", lambda x: 0 < x <= 1)
ANY = number("a number", lambda x: not math.isnan(x))

TOLERANCE, TUBE = 1e-3, 0.1  # libsvm's; the linear types have the estimators' defaults
OWN = {"laplacian": "laplacian", "chi2": "chi2"}  # the kernels that libsvm lacks

LOSSES = {
    "LinearSVC": ("squared_hinge", "hinge"),
    "LinearSVR": ("epsilon_insensitive", "squared_epsilon_insensitive"),
}

# What tune can search by. The first of each type is its default.
METRICS = {
    "SVM": ("accuracy", "balanced_accuracy", "f1", "f1_macro", "roc_auc", "average_precision"),
    "SVR": ("mse", "mae", "r2"),
}
METRICS |= {"LinearSVC": METRICS["SVM"], "LinearSVR": METRICS["SVR"]}
FORMATS = "libsvm text, CSV, a workbook, Parquet, ARFF, .npz, .mat, idx"

# Scripts pass every option whatever the type, so one is held to its range only where it is used:
# its flags, its range, the setting that decides, the values that use it, and its stand-in.
USED_BY = {
    "C": ("-c/--cost", COST, "kind", ("SVM", "SVR", "NuSVR", *LINEAR_TYPES), None),
    "nu": ("-n/--nu", SHARE, "kind", ("NuSVC", "OneClassSVM", "NuSVR"), None),
    "epsilon": ("-p/--epsilon", NOT_NEGATIVE, "kind", ("SVR", "LinearSVR"), None),
    "gamma": ("-g/--gamma", NOT_NEGATIVE, "kernel", ("poly", "rbf", "sigmoid", *OWN), None),
    "degree": ("-d/--degree", integer(0), "kernel", ("poly",), 3),
}


def check_model_options(options: argparse.Namespace) -> None:
    """And settle the kernel, whose default depends on the type."""
    if options.kind in LINEAR_TYPES:
        _check_linear(options)
        options.kernel = "linear"
    elif options.loss or options.penalty:
        raise UsageError("--loss and --penalty are for --type linear_svc and linear_svr")
    options.kernel = options.kernel or "rbf"
    for name, (flags, convert, setting, users, stand_in) in USED_BY.items():
        if (value := getattr(options, name, None)) is not None:
            try:
                setattr(options, name, convert(str(value).removesuffix(".0")))
            except argparse.ArgumentTypeError as error:
                if getattr(options, setting) in users:
                    raise UsageError(f"argument {flags}: {error}") from None
                setattr(options, name, stand_in)


def _check_linear(options: argparse.Namespace) -> None:
    lacks = {
        f"{options.kernel} kernel": options.kernel not in (None, "linear"),
        "probabilities": options.probability,
        "hard margin": getattr(options, "C", None) == math.inf,
        "choice of --solver": options.solver != "auto",
        "choice of --device": options.device != "cpu",
        "form in libsvm's format": getattr(options, "format", None) == "libsvm",
        "--map, which needs a gamma": getattr(options, "map", None),
        "choice of --penalty": options.kind == "LinearSVR" and options.penalty,
        f"loss {options.loss}": options.loss not in (None, *LOSSES[options.kind]),
        "l1 penalty with the plain hinge": (options.penalty, options.loss) == ("l1", "hinge"),
    }
    for what, is_asked_for in lacks.items():
        if is_asked_for:
            raise UsageError(f"{LINEAR_TYPES[options.kind]} has no {what}")


# fmt: off

def train() -> Parser:
    parser = Parser("train", "DATA [MODEL]", "Fit a model, as svm-train does.", """\
  svmqp train heart_scale
  svmqp train -c 2 -g 2 -w-1 5 -b 1 data.txt data.model
  svmqp train -s 3 -p 0.5 -v 5 --label price houses.csv
  svmqp train --type linear_svc news.txt news.svmqp
  svmqp train --features multiscale digits/ digits.svmqp
  svmqp train --features hog images.mat --labels labels.mat digits.svmqp""")
    add = parser.add_argument
    add("data", metavar="DATA", help=f"{FORMATS}, or a folder of pictures; - is standard input")
    add("model", metavar="MODEL", nargs="?", help="default: DATA's name + .model, in this folder")
    _model_options(parser, tube=str(TUBE))
    add("-g", "--gamma", type=ANY, help="default: 1 / the number of features")
    add("-c", "--cost", dest="C", type=ANY, help="default: 1; inf is a hard margin")
    add("-n", "--nu", type=ANY, default=0.5, help="of -s 1, 2 and 4; default: 0.5")
    add("-h", "--shrinking", choices=("0", "1"), help="accepted; the solver decides by itself")
    add("-v", "--folds", type=integer(2), metavar="N", help="cross-validate, and save no model")
    add("--time-limit", type=POSITIVE, metavar="SECONDS", help="stop early, with a warning")
    add("--features", choices=("hog", "multiscale", "cnn"),
        help="describe images by this front-end; C is then 10 and gamma follows the variance")
    add("--format", choices=("libsvm", "svmqp"),
        help="of MODEL; default: libsvm for libsvm text, unless MODEL ends in .svmqp")
    _data_options(parser)
    return parser


def predict() -> Parser:
    parser = Parser("predict", "DATA MODEL [OUTPUT]", "Apply a model, as svm-predict does.", """\
  svmqp predict test.txt data.model predictions.txt
  svmqp predict -b 1 new.csv houses.svmqp predictions.csv
  svmqp predict --id customer --decisions new.xlsx churn.svmqp ranked.csv
  svmqp predict photo.jpg digits.svmqp""")
    add = parser.add_argument
    add("data", metavar="DATA", help="any file that train reads, or pictures; labels are optional")
    add("model", metavar="MODEL", help="in svmqp's format or libsvm's")
    add("output", metavar="OUTPUT", nargs="?",
        help="a table if it ends in .csv; default: standard output")
    add("--decisions", action="store_true", help="also write the decision values, to rank rows by")
    add("--id", dest="carry", action="append", default=[], metavar="COLUMN",
        help="copy a column of DATA to the predictions; may be repeated")
    _shared_switches(parser, "also write each class's probability")
    _first_index(parser)
    _data_options(parser)
    return parser


def scale() -> Parser:
    parser = Parser("scale", "DATA", "Scale libsvm text, as svm-scale does.", """\
  svmqp scale -s ranges train.txt > train.scaled
  svmqp scale -r ranges test.txt > test.scaled""")
    add = parser.add_argument
    add("data", metavar="DATA", help="libsvm text")
    add("-l", "--lower", type=FINITE, default=-1.0, help="of the features; default: -1")
    add("-u", "--upper", type=FINITE, default=1.0, help="of the features; default: 1")
    add("-y", "--targets", type=FINITE, nargs=2, metavar=("LOWER", "UPPER"),
        help="scale the labels too")
    ranges = parser.add_mutually_exclusive_group()
    ranges.add_argument("-s", "--save", metavar="FILE", help="save the ranges")
    ranges.add_argument("-r", "--restore", metavar="FILE", help="use saved ranges and limits")
    add("-o", "--output", metavar="FILE", help="default: standard output")
    _file_switches(parser)
    return parser


def tune() -> Parser:
    parser = Parser("tune", "DATA [TEST]",
                    "Scale, search for C and gamma, and save one model with the scaling.", """\
  svmqp tune svmguide1 svmguide1.t
  svmqp tune -s 3 --label price -o houses.svmqp houses.csv
  svmqp tune --label churn --balanced --map map.png customers.xlsx
  svmqp tune --log2c -5,15,2 --log2g 3,-15,-2 data.txt""")
    add = parser.add_argument
    add("data", metavar="DATA", help=f"{FORMATS}; - is standard input")
    add("test", metavar="TEST", nargs="?", help="data to score the model on")
    add("-o", "--model", metavar="FILE", help="default: DATA's name + .svmqp, in this folder")
    add("--predictions", metavar="FILE", help="write the predictions for TEST")
    add("--test-labels", metavar="FILE", help="the labels of TEST, if they are in a second file")
    add("--test-sheet", metavar="SHEET", help="of TEST, if it is not that of --sheet")
    add("--metric", type=lambda word: word.lower().replace("-", "_"),
        help="to choose by: {}; with -s 3, {}".format(*map(", ".join, METRICS.values())))
    add("--search-rows", type=integer(2), metavar="N",
        help="search on a sample of so many rows; default for a table: 10,000, or 2,000 with -s 3")
    add("--map", metavar="FILE", help="draw the score at each C and gamma, as .png, .svg or .pdf")
    add("--log2c", type=powers_of_two, metavar="BEGIN,END,STEP", help="the exponents of C to try")
    add("--log2g", type=powers_of_two, metavar="BEGIN,END,STEP", help="the same for gamma")
    add("-v", "--folds", type=integer(2), default=5, metavar="N", help="default: 5")
    _first_index(parser)
    _model_options(parser, tube="searched for")
    parser.set_defaults(decisions=False)
    _data_options(parser)
    return parser


def export() -> Parser:
    parser = Parser("export", "MODEL OUT.onnx", "Write a model in the ONNX format.", """\
  svmqp export houses.svmqp houses.onnx
  svmqp export --check test.csv houses.svmqp houses.onnx""")
    add = parser.add_argument
    add("model", metavar="MODEL", help="in svmqp's format or libsvm's")
    add("output", metavar="OUT.onnx", help="the file to write")
    add("--check", metavar="DATA", help="rows on which the export must agree with the model")
    add("-q", "--quiet", action="store_true", help="print no reports or notes")
    _file_switches(parser)
    _first_index(parser)
    _data_options(parser)
    return parser


def read() -> Parser:
    parser = Parser("read", "PHOTO", "Print the handwritten digits on a sheet, line by line.", """\
  svmqp read photo.jpg
  svmqp read --show found.png photo.heic
  svmqp read --model digits.svmqp photo.jpg""")
    add = parser.add_argument
    add("photo", metavar="PHOTO", help="a photo or scan, such as a JPEG, HEIC or PNG file")
    add("--model", metavar="FILE",
        help="from train --features; default: one trained from MNIST on first use, and kept")
    add("--show", metavar="FILE", help="draw what was found on the photo, as .png or .jpg")
    add("-q", "--quiet", action="store_true", help="print no notes")
    add("--force", action="store_true", help="replace an output file that holds something else")
    return parser


def _model_options(parser: Parser, tube: str) -> None:
    add = parser.add_argument
    add("-s", "--type", dest="kind", type=one_of(KINDS, LINEAR_TYPES), default="0", metavar="TYPE",
        help="0 c_svc (default), 1 nu_svc, 2 one_class, 3 epsilon_svr, 4 nu_svr; "
             "for large data linear_svc, linear_svr")
    add("-t", "--kernel", type=one_of(KERNELS, OWN),
        help="0 linear, 1 polynomial, 2 rbf (default), 3 sigmoid, 4 precomputed, laplacian, chi2")
    add("-d", "--degree", type=ANY, default=3, help="of the polynomial; default: 3")
    add("-r", "--coef0", type=FINITE, default=0.0, help="of -t 1 and 3; default: 0")
    add("-p", "--epsilon", type=ANY, help=f"the tube; default: {tube}, but 0 for linear_svr")
    add("-e", "--tol", type=POSITIVE,
        help=f"of the stopping rule; default: {TOLERANCE}, but 0.0001 for the linear types")
    add("--loss", type=lambda word: word.lower().replace("-", "_"),
        help="of linear_svc: {} (default), {}; of linear_svr: {} (default), {}".format(
            *LOSSES["LinearSVC"], *LOSSES["LinearSVR"]))
    add("--penalty", choices=("l1", "l2"), help="of linear_svc; l1 zeroes weights; default: l2")
    add("-m", "--cache-size", type=POSITIVE, metavar="MB", help="default: automatic")
    add("--weight", nargs=2, action="append", default=[], metavar=("LABEL", "FACTOR"),
        help="multiply C for one class; also written -wLABEL FACTOR")
    add("--balanced", action="store_true", help="weigh the classes as if equally large")
    add("--solver", choices=("auto", "qp", "smo"), default="auto", help="default: auto")
    add("--threads", type=integer(1), metavar="N", help="default: all allowed cores")
    _shared_switches(parser, "make the model give probabilities")


def _shared_switches(parser: Parser, probability: str) -> None:
    add = parser.add_argument
    add("-b", dest="probability", type=int, choices=(0, 1), default=0, help=probability)
    add("--probability", action="store_const", const=1, help="the same as -b 1")
    add("--device", default="cpu",
        help="where to compute the kernel: cpu (default), cuda, cuda:1, mps, torch:cuda, cupy:cuda")
    add("-q", "--quiet", action="store_true", help="print no reports, notes or progress")
    _file_switches(parser)


def _file_switches(parser: Parser) -> None:
    add = parser.add_argument
    add("--encoding", type=encoding, default="utf-8", help="of a text file; default: utf-8")
    add("--force", action="store_true", help="replace an output file that holds something else")


def _first_index(parser: Parser) -> None:
    parser.add_argument("--first-index", type=int, choices=(0, 1),
                        help="the index of the model's first feature in the libsvm text to predict")


def _data_options(parser: Parser) -> None:
    add = parser.add_argument_group("data other than libsvm text").add_argument
    add("--label", metavar="COLUMN", help="a column's name or number from 1, or an array's name")
    add("--labels", metavar="FILE", help="a second file with the labels")
    add("--samples", metavar="ARRAY", help="the array with the samples, if several fit")
    add("--ignore", action="append", default=[], metavar="COLUMN", help="may be repeated")
    add("--keep", action="append", default=[], metavar="COLUMN",
        help="use a column that looks like an identifier; may be repeated")
    add("--categorical", action="append", default=[], metavar="COLUMN",
        help="one-hot encode a column of codes, or of many texts; may be repeated")
    add("--missing", action="append", default=[], metavar="WORD",
        help="another spelling of a gap, such as -999; may be repeated")
    add("--sheet", help="of a workbook: its name or number from 1; default: the first")
    add("--header", action=argparse.BooleanOptionalAction, help="whether columns have names")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")

# fmt: on


PARSERS = {parser.__name__: parser for parser in (train, predict, scale, tune, export, read)}

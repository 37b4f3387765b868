"""What a file is, by its content: to read it, to name it in a refusal, or to keep it from harm."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path

from svmqp.files.content import FileName

HEAD_BYTES = 4096  # enough for every signature
MOST_CLASSES = 1000  # that a command trains, for their pairs grow as the square

_START = rb"(?:\xef\xbb\xbf)?\s*"
_NUMBER = rb"[-+]?(?:[0-9.]+(?:[eE][-+]?[0-9]+)?|inf|nan)"
LIBSVM_MODEL = re.compile(_START + rb"svm_type\s")
MODEL = re.compile(LIBSVM_MODEL.pattern + rb"|PK\x03\x04.{26}model\.json", re.DOTALL)
RANGES = re.compile(
    _START + rb"(?:y(?:\s+N){4}\s+)?x\s*[\r\n]N[ \t]+N\s*(?:[\r\n]|$)".replace(b"N", _NUMBER)
)

SHEETS = {
    # An old workbook; or a zip whose first member is one that Excel or OpenDocument begins with.
    "workbook": re.compile(
        rb"\xd0\xcf\x11\xe0|PK\x03\x04.{26}(?:\[Content_Types]|_rels/|docProps/|xl/|mimetype)",
        re.DOTALL,
    ),
    "Parquet": re.compile(rb"PAR1.*PAR1\Z|PAR1\x15", re.DOTALL),
}
ARFF = re.compile(_START + rb"(?:%[^\r\n]*\s*)*+@relation\s", re.IGNORECASE)

NOT_DATA = {
    MODEL: "a model, not data; check the order of the arguments",
    RANGES: "a range file, not data; svmqp scale -r applies it",
    re.compile(rb"\x80[\x02-\x05]"): "a pickle, which is not safe to load; save it as .npz or CSV",
    re.compile(rb"\x89HDF"): "an HDF5 file; save its arrays as .npz",
    re.compile(rb"%PDF-"): "a PDF document, not data",
    re.compile(rb"\x89PNG|\xff\xd8\xff"): "a picture, so its name must end in .png or .jpg",
    re.compile(rb"\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]", re.DOTALL): (
        "an archive; unpack it"
    ),
    re.compile(rb"# Created by Octave.*\s+# name:"): "Octave's text; save it with -v7",
}

# Wider than what is valid, so that a line with a fault is still reported as libsvm text.
_LABEL = rb"[-+]?[\w.]+(?:[eE][-+][0-9]+)?(?:,[0-9]+)*"
_PAIR = rb"[ \t]+\w+:[ \t]*[-+.\w]*(?:,[0-9]+)?"
_LINE_OF_PAIRS = rb"(?:%b|[0-9]+:\S+)?(?:%b)++[ \t]*(?:[#\r\n]|\Z)" % (_LABEL, _PAIR)


def is_libsvm_text(content: bytes, path: FileName) -> bool:
    """Its lines have index:value pairs, or nothing but a label."""
    without_pairs = rb"(?:(?:#[^\r\n]*|%b[ \t]*)[\r\n]\s*)*+" % _NUMBER  # comments, lone labels
    if re.match(rb"%b%b(?=[-+.0-9])%b" % (_START, without_pairs, _LINE_OF_PAIRS), content):
        return True  # the scanner will hold every other line to that
    is_named_table = bool({".csv", ".tsv"} & {suffix.lower() for suffix in Path(path).suffixes})
    if is_named_table and b":" not in content:
        return False
    text = re.sub(rb"#[^\r\n]*", b"", content)
    several_cells = rb"[,;|]|\S[ \t]+\S"
    if not re.search(several_cells, text):
        return not is_named_table
    if b":" not in text:
        return False
    rows = [line for line in text.splitlines() if re.search(several_cells, line)]
    return 2 * sum(bool(re.match(_START + _LINE_OF_PAIRS, row)) for row in rows) >= len(rows)


def is_model_file(path: FileName) -> bool:
    """By its first bytes, so a damaged model counts too."""
    return bool(MODEL.match(_head(path)))


def is_range_file(path: FileName) -> bool:
    return bool(RANGES.match(_head(path)))


def is_scaled_file(path: FileName) -> bool:
    """libsvm text as svm-scale spells it, with a space after every number."""
    line = re.compile(rb"N (?:[0-9]+:N )*+\r?\n".replace(b"N", _NUMBER))
    return all(map(line.fullmatch, _lines(path)))


def is_prediction_file(path: FileName, labels: Collection[bytes], lead: bytes) -> bool:
    """One of our headers, or a number or label on each line. `labels` are those to be written,
    and `lead` is what the new header has before "prediction".
    """
    lines = (line.rstrip(b"\r\n") for line in _lines(path))
    first = next(lines, b"")
    header = rb'(file,|%b,)?prediction(,"?(probability of |decision).*)?' % re.escape(lead)
    if re.fullmatch(header, first):
        return True
    if re.fullmatch(rb"labels .+|label normal outlier", first):
        return all(re.fullmatch(rb"(.+ (0|1|0\.[0-9]+|[0-9.]+e-[0-9]+))?", line) for line in lines)
    others: Counter[bytes] = Counter()  # the classes of another model, if they repeat
    for line in chain([first], lines):
        if line and line not in labels and not re.fullmatch(_NUMBER, line):
            others[line] += 1
            if len(others) > MOST_CLASSES or re.search(rb"[\0\t,;:]|[0-9] +[-0-9]", line):
                return False
    return 2 * len(others) <= others.total()


def mentions(path: FileName, words: bytes) -> bool:
    with open(path, "rb") as stream:
        return any(words in line for line in stream)


def _head(path: FileName) -> bytes:
    with open(path, "rb") as stream:
        return stream.read(HEAD_BYTES)


def _lines(path: FileName) -> Iterator[bytes]:
    """One at a time, for the first mostly shows that a large file is something else."""
    if b"\0" in (head := _head(path)):
        yield head  # a binary file may be one huge line
        return
    with open(path, "rb") as stream:
        yield from stream

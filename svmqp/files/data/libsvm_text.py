"""libsvm's text format, in which both data files and the support vectors of models come."""

import codecs
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svmqp.errors import DataError, quoted
from svmqp.files.content import FileName
from svmqp.files.data import libsvm_scan as scanner
from svmqp.runtime.arrays import Array, Rows, slices
from svmqp.runtime.hardware import thread_count
from svmqp.runtime.team import Team

PIECE_BYTES = 2**22  # that one thread scans at a time
PIECE_NUMBERS = 2**18  # formatted at a time, each as a Python object

_COMPLAINTS = {
    scanner.BAD_PAIR: "expected index:value, but found {word}",
    scanner.BAD_VALUE: "the value in {word} is not a finite number",
    scanner.BAD_ORDER: "indices must increase along a line, but {word} does not",
    scanner.HUGE_INDEX: f"the index in {{word}} is above the limit of {scanner.LARGEST_INDEX:,}",
    scanner.BAD_LEAD: "expected {lead}, but found {word}",
}


class Lines(NamedTuple):
    leads: Array  # the plain numbers that begin each row: a label, or coefficients
    X: Rows  # CSR; column 0 holds the index `first_index`
    first_index: int  # 0 if that index occurs, else 1
    numbers: Array  # the line of each row


class _Piece(NamedTuple):
    leads: Array
    lines: Array
    ends: Array
    line_count: int  # up to the fault, if there is one
    fault: int
    word: bytes


def parse_lines(content: bytes, path: FileName, lead: int = 1, first_line: int = 1) -> Lines:
    """Parse rows of `lead` numbers and any pairs. Pieces of the text go to several threads."""
    texts = _cut(content)
    with Team(thread_count(None) if len(texts) > 1 else 1) as team:
        # A piece has at most as many pairs as colons, so each can write straight to its place.
        colons = team.map(lambda text: np.count_nonzero(text == scanner.COLON), texts)
        starts = np.cumsum([0, *colons])
        indices, values = np.empty(starts[-1], np.int32), np.empty(starts[-1])
        pieces = team.map(
            lambda k: _scan(texts[k], lead, indices[starts[k] :], values[starts[k] :]),
            range(len(texts)),
        )
    first_lines = np.cumsum([first_line] + [piece.line_count for piece in pieces])
    for piece, line in zip(pieces, first_lines[1:], strict=True):
        if piece.fault:
            wanted = "a numeric label" if lead == 1 else f"{lead} coefficients"
            word = quoted(piece.word) if piece.word else "the end of the line"
            complaint = _COMPLAINTS[piece.fault].format(word=word, lead=wanted)
            if piece.fault == scanner.BAD_LEAD and re.fullmatch(rb"[0-9]+(,[0-9]+)+", piece.word):
                complaint += "; a multi-label file needs one model for each label"
            raise DataError(f"{path}, line {line}: {complaint}")
    leads = np.concatenate([piece.leads for piece in pieces]).reshape(-1, lead)
    numbers = np.concatenate([piece.lines + first_lines[k] for k, piece in enumerate(pieces)])
    return Lines(leads, *_matrix(pieces, starts, indices, values), numbers)


def _cut(content: bytes) -> list[Array]:
    """Pieces of whole lines, each of which ends in a line feed."""
    cuts = [len(codecs.BOM_UTF8) if content.startswith(codecs.BOM_UTF8) else 0]
    while len(cuts) == 1 or cuts[-1] < len(content):
        cuts.append(content.find(b"\n", cuts[-1] + PIECE_BYTES) + 1 or len(content))
    whole = [np.frombuffer(content, np.uint8, b - a, a) for a, b in pairwise(cuts[:-1])]
    return [*whole, np.frombuffer(content[cuts[-2] :] + b"\n", np.uint8)]


def _scan(text: Array, lead: int, indices: Array, values: Array) -> _Piece:
    most = int(np.count_nonzero(text <= scanner.CR))  # rows
    leads = np.empty(min(most * lead, len(text)))
    lines, ends = np.empty((2, most), np.int64)
    scan = scanner.scan.sized(microseconds=2 * len(text))
    fault, at, line, rows, left = scan(text, lead, leads, lines, ends, indices, values)
    for start, stop, place in left:
        number = float(text[start:stop].tobytes())
        if abs(number) == np.inf:
            fault, at = scanner.BAD_VALUE, start
            line = len(text[: start + 1].tobytes().splitlines()) - 1
            break
        (values if place >= 0 else leads)[max(place, ~place)] = number
    word = re.split(rb"[ \t\r\n]", text[at : at + 64].tobytes())[0]
    return _Piece(leads[: rows * lead], lines[:rows], ends[:rows], line, fault, word)


def _matrix(pieces: list[_Piece], starts: Array, indices: Array, values: Array) -> tuple[Rows, int]:
    """The pieces' pairs as one matrix, and the index of its column 0."""
    ends, total = [np.zeros(1, np.int64)], 0
    for piece, start in zip(pieces, starts, strict=False):
        count = int(piece.ends.max(initial=0))
        if start != total:  # colons in comments have left a gap
            for array in (indices, values):
                array[total : total + count] = array[start : start + count]
        ends.append(piece.ends + total)
        total += count
    indices, values = indices[:total], values[:total]
    first_index = int(indices.min(initial=1))
    indices -= first_index
    indptr = np.concatenate(ends, dtype=np.int32 if total < 2**31 else np.int64)
    shape = (len(indptr) - 1, int(indices.max(initial=0)) + 1)
    return sparse.csr_array((values, indices, indptr), shape), first_index


def format_lines(leads: Array, X: Rows, first_index: int, value_format: str) -> Iterator[bytes]:
    """The rows as text, in pieces. `leads` has the plain numbers of each row."""
    X = sparse.csr_array(X)
    lead_format, pair_format = "%.17g " * leads.shape[1], f"%d:{value_format} "
    for rows in slices(len(leads), PIECE_NUMBERS * len(leads) // (X.nnz + leads.size + 1)):
        part = X[rows].sorted_indices()
        words: list[float] = [0] * (2 * part.nnz)
        words[::2] = (part.indices.astype(np.int64) + first_index).tolist()
        words[1::2] = part.data.tolist()
        yield "".join(
            (lead_format + pair_format * (stop - start) + "\n")
            % (*lead, *words[2 * start : 2 * stop])
            for lead, (start, stop) in zip(
                leads[rows].tolist(), pairwise(part.indptr.tolist()), strict=True
            )
        ).encode()

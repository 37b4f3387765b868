"""libsvm's text format, in which both data files and the support vectors of models come."""

import codecs
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svmqp.files.content import FileName
from svmqp.files.data import libsvm_scan as scanner
from svmqp.files.errors import DataError, quoted
from svmqp.runtime.arrays import Array, Rows, slices
from svmqp.runtime.machine import thread_count
from svmqp.runtime.team import Team

PIECE_BYTES = 2**22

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
    indices: Array
    values: Array
    line_count: int  # up to the fault, if there is one
    fault: int
    word: bytes


def parse_lines(content: bytes, path: FileName, lead: int = 1, first_line: int = 1) -> Lines:
    """Parse rows of `lead` numbers and any pairs. Pieces of the text go to several threads."""
    cuts = [len(codecs.BOM_UTF8) if content.startswith(codecs.BOM_UTF8) else 0]
    while len(cuts) == 1 or cuts[-1] < len(content):
        cuts.append(content.find(b"\n", cuts[-1] + PIECE_BYTES) + 1 or len(content))
    with Team(thread_count(None) if len(cuts) > 2 else 1) as team:
        pieces = team.map(
            lambda cut: _scan(memoryview(content)[slice(*cut)], lead), [*pairwise(cuts)]
        )

        first_lines = np.cumsum([first_line] + [piece.line_count for piece in pieces])
        for piece, line in zip(pieces, first_lines[1:], strict=True):
            if piece.fault:
                wanted = "a numeric label" if lead == 1 else f"{lead} coefficients"
                word = quoted(piece.word) if piece.word else "the end of the line"
                complaint = _COMPLAINTS[piece.fault].format(word=word, lead=wanted)
                raise DataError(f"{path}, line {line}: {complaint}")
        X, first_index = _joined(pieces, team)
    leads = np.concatenate([piece.leads for piece in pieces]).reshape(-1, lead)
    numbers = [piece.lines + line for piece, line in zip(pieces, first_lines, strict=False)]
    return Lines(leads, X, first_index, np.concatenate(numbers))


def _scan(view: memoryview, lead: int) -> _Piece:
    text = np.frombuffer(view if view[-1:] == b"\n" else bytes(view) + b"\n", np.uint8)
    # Room for the shortest possible words; pages that stay untouched cost nothing.
    most = len(text) // 2 + 1
    leads, lines, ends = np.empty(most), np.empty(most, np.int64), np.empty(most, np.int64)
    indices, values = np.empty(most // 2 + 1, np.int32), np.empty(most // 2 + 1)
    fault, at, line, rows, left = scanner.scan(text, lead, leads, lines, ends, indices, values)
    for start, stop, place in left:
        number = float(view[start:stop])
        if abs(number) == np.inf:
            fault, at = scanner.BAD_VALUE, start
            line = len(bytes(view[: start + 1]).splitlines()) - 1
            break
        (values if place >= 0 else leads)[max(place, ~place)] = number
    pairs = ends[rows - 1] if rows else 0
    word = re.split(rb"[ \t\r\n]", bytes(view[at : at + 64]))[0]
    by_row = (leads[: rows * lead].copy(), lines[:rows].copy(), ends[:rows].copy())
    return _Piece(*by_row, indices[:pairs], values[:pairs], line, fault, word)


def _joined(pieces: list[_Piece], team: Team) -> tuple[Rows, int]:
    starts = np.cumsum([0] + [len(piece.values) for piece in pieces])
    first_index = min(int(piece.indices.min(initial=1)) for piece in pieces)
    indices, values = np.empty(starts[-1], np.int32), np.empty(starts[-1])

    def copy(k: int) -> None:
        np.subtract(pieces[k].indices, first_index, out=indices[starts[k] : starts[k + 1]])
        values[starts[k] : starts[k + 1]] = pieces[k].values

    team.map(copy, range(len(pieces)))
    ends = np.concatenate([[0], *(piece.ends + starts[k] for k, piece in enumerate(pieces))])
    ends = ends.astype(np.int32) if starts[-1] < 2**31 else ends
    shape = (len(ends) - 1, int(indices.max(initial=0)) + 1)
    return sparse.csr_array((values, indices, ends), shape), first_index


def format_lines(leads: Array, X: Rows, first_index: int, value_format: str) -> Iterator[bytes]:
    """The rows as text, in pieces. `leads` has the plain numbers of each row."""
    X = sparse.csr_array(X)
    lead_format, pair_format = "%.17g " * leads.shape[1], f"%d:{value_format} "
    for rows in slices(len(leads), 2**18 * len(leads) // (X.nnz + leads.size + 1)):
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

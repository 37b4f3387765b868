"""Workbooks, Parquet and ARFF, each through its library."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd

from svmqp.errors import DataError, listed, quoted
from svmqp.files.content import FileName, check_size
from svmqp.files.data.csv_layout import parse_csv
from svmqp.files.data.sheet import Sheet
from svmqp.files.data.table import Hints
from svmqp.runtime.optional import require

CELL_BYTES = 32  # of a cell as a Python object


def parse_workbook(content: bytes, path: FileName, hints: Hints) -> Sheet:
    """A sheet has the titles, headers and footers that its CSV would have, and is read as that."""
    require("python_calamine", package="python-calamine", needed_by="Reading a workbook")
    with _reading(path, "a workbook"), pd.ExcelFile(io.BytesIO(content), "calamine") as book:
        names = [str(name) for name in book.sheet_names]
        sheets = {}
        for name in names if hints.sheet is None else [_sheet_name(hints.sheet, names, path)]:
            cells = book.parse(name, header=None, dtype=object, na_filter=False)
            sheets[name] = cells.loc[:, ~(cells == "").all().cummin()]  # it need not begin in A
            if min(sheets[name].shape) > 1:  # less is a cover or a remark
                break
    name = max(sheets, key=lambda name: min(2, *sheets[name].shape))
    cells, decimal = sheets[name], hints.decimal
    if decimal == ",":  # for the numbers that are stored as text; the others must match them
        cells = cells.map(lambda x: str(x).replace(".", ",") if isinstance(x, float) else x)
    elif any(isinstance(cell, float) for cell in cells.to_numpy().flat):
        decimal = "."
    text = cells.to_csv(header=False, index=False, sep="\t", lineterminator="\n")
    sheet = parse_csv(text, path, replace(hints, decimal=decimal), delimiter="\t")
    if hints.sheet is not None or len(names) == 1:
        return sheet
    note = f"{path}: took the sheet {quoted(name)} of {listed(names)}; --sheet picks another"
    return sheet._replace(notes=(note,))


def _sheet_name(wanted: str, names: list[str], path: FileName) -> str:
    """By its name, or else by its number from 1."""
    known = {str(k): name for k, name in enumerate(names, 1)}
    known |= {name.casefold(): name for name in names}
    if wanted.casefold() in known:
        return known[wanted.casefold()]
    raise DataError(f"{path} has no sheet {quoted(wanted)}; it has {listed(names, 12)}")


def parse_parquet(content: bytes, path: FileName) -> Sheet:
    parquet = require("pyarrow.parquet", package="pyarrow", needed_by="Reading Parquet")
    with _reading(path, "a Parquet file"):
        file = parquet.ParquetFile(io.BytesIO(content))
        check_size(8.0 * file.metadata.num_rows * file.metadata.num_columns, f"{path}, unpacked,")
        table = file.read()
        # pandas saves its index last, where it would pass for the label. In a CSV file it is first.
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        table = table.select(sorted(table.column_names, key=lambda name: name not in index))
        cells = table.to_pandas(ignore_metadata=True)
    header = [re.sub(r"__index_level_\d+__", "Unnamed: 0", name.strip()) for name in cells.columns]
    cells.columns = range(len(header))

    def as_text(k: int) -> Any:  # pandas would make 7.0 of a 7 in a column with gaps
        return pd.Series(
            [None if x is None else str(x) for x in table[k].to_pylist()], dtype=object
        )

    nominal = frozenset(k for k in cells if cells[k].dtype == "category")
    for k in cells:  # dates, decimals and lists are read as they would be from a CSV file
        if cells[k].dtype.kind not in "fiub" and pd.api.types.infer_dtype(cells[k]) != "string":
            cells[k] = as_text(k)
    return Sheet(cells, header, path, as_text, nominal=nominal)


def parse_arff(text: str, path: FileName) -> Sheet:
    arff = require("arff", package="liac-arff", needed_by="Reading ARFF")
    # The library knows no dates, and wants a space, not a tab, after each keyword.
    text = re.sub(r"(?im)^[ \t]*(@relation|@attribute)[ \t]+", r"\1 ", text)
    text = re.sub(r"""(?im)^(@attribute (?:'.*?'|".*?"|\S+)\s+)date\b.*""", r"\1string", text)
    with _reading(path, "ARFF"):
        parts = arff.loads(text, return_type=arff.DENSE_GEN)
        check_size(CELL_BYTES * len(parts["attributes"]) * text.count("\n"), path)
        header, kinds = zip(*parts["attributes"], strict=True)
        cells = pd.DataFrame(parts["data"], columns=range(len(header)))

    def as_text(k: int) -> Any:
        return cells[k].map(
            lambda cell: str(cell).removesuffix(".0") if isinstance(cell, float) else cell, "ignore"
        )

    nominal = frozenset(k for k, kind in enumerate(kinds) if isinstance(kind, list))
    return Sheet(cells, list(header), path, as_text, nominal=nominal, row_name="data row")


@contextmanager
def _reading(path: FileName, kind: str) -> Iterator[None]:
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:  # each library has its own kinds
        raise DataError(f"{path} cannot be read as {kind}: {error}") from error

"""The bytes of a file, unpacked if need be, and never more of them than memory can hold."""

import bz2
import gzip
import io
import os
import re
import zlib
from pathlib import Path
from typing import BinaryIO, TypeAlias

from svmqp.errors import DataError
from svmqp.runtime.hardware import memory_bytes

FileName: TypeAlias = str | os.PathLike[str]

STREAM_PIECE = 2**24  # bytes between two looks at the size


def check_size(size: float, what: FileName) -> None:
    """Refuse at once what would take over half the memory."""
    if size > memory_bytes() // 2:
        raise DataError(
            f"{what} is too large: it needs {size / 2**30:,.1f} GB, and the limit is half the "
            f"memory, {memory_bytes() / 2**31:,.1f} GB"
        )


def read_content(path: FileName) -> bytes:
    try:
        check_size(os.stat(path).st_size, path)
        content = Path(path).read_bytes()
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error
    return unpacked(content, path)


def unpacked(content: bytes, path: FileName) -> bytes:
    """The name is no guide: browsers unpack a download and keep its ".gz"."""
    if content.startswith(b"\x1f\x8b"):
        return read_stream(gzip.open(io.BytesIO(content)), path)
    if re.match(rb"BZh[1-9](1AY&SY|\x17rE8P)", content):
        return read_stream(bz2.open(io.BytesIO(content)), path)
    return content


def decoded(content: bytes, path: FileName, encoding: str) -> str:
    """The text, with every kind of line ending as a line feed."""
    advice = "save it as UTF-8, or name its encoding with --encoding"
    binary = f"a binary file, for text has no zero bytes; if it is UTF-16, {advice}"
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        foreign = f"this is not {encoding.removesuffix('-sig')} text; {advice}"
        raise DataError(f"{path}, line {line}: {binary if 0 in content else foreign}") from error
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise DataError(f"{path}, line {line}: {binary}")
    return text


def read_stream(stream: BinaryIO | io.BufferedIOBase, path: FileName) -> bytes:
    """Of a size that is not known before."""
    content = io.BytesIO()
    try:
        while piece := stream.read(STREAM_PIECE):
            content.write(piece)
            check_size(content.tell(), f"{path}, unpacked,")
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{path} is damaged: {error}") from error
    return content.getvalue()

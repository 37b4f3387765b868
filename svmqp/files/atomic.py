"""Writes a file so that a failure or an interrupt leaves the old one whole."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from svmqp.files.content import FileName


@contextmanager
def replacing(path: FileName) -> Iterator[BinaryIO]:
    """A stream to a new file beside `path`, which takes its place once it is complete."""
    check_writable(path)
    if _is_standard_output(path):
        sys.stdout.flush()
        yield sys.stdout.buffer
        return
    if _is_device(path):
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()  # a link keeps pointing at the file
    draft = target.with_name(f".svmqp-{secrets.token_hex(6)}.tmp")
    try:
        with open(draft, "xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: FileName) -> None:
    """Raise the error that writing would, but without touching anything."""
    target = Path(path).resolve()
    if target.is_dir():
        code = errno.EISDIR
    elif _is_device(path) or _is_standard_output(path):
        return
    elif not target.parent.is_dir():
        code = errno.ENOENT
    elif all(os.access(part, os.W_OK) for part in (target, target.parent) if part.exists()):
        return
    else:
        code = errno.EACCES
    raise OSError(code, os.strerror(code), os.fspath(path))


def would_replace(path: FileName) -> bool:
    """Whether writing to `path` would do away with any content."""
    return os.path.isfile(path) and os.path.getsize(path) > 0 and not _is_standard_output(path)


def is_same_file(path: FileName, other: FileName) -> bool:
    """Whether two names lead to one file, which need not exist yet. Devices do not count."""
    if _is_device(path):
        return False
    with suppress(OSError):
        if _is_same_number(os.stat(path), os.stat(other)):
            return True
    return os.path.normcase(os.path.realpath(path)) == os.path.normcase(os.path.realpath(other))


def _is_same_number(a: os.stat_result, b: os.stat_result) -> bool:
    """Some network and Windows drives give every file the number 0."""
    return a.st_ino != 0 and os.path.samestat(a, b)


def _is_device(path: FileName) -> bool:
    """/dev/null or a pipe: there is nothing to keep, and it must not be replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


def _is_standard_output(path: FileName) -> bool:
    with suppress(OSError, ValueError, AttributeError):
        return _is_same_number(os.stat(path), os.fstat(sys.stdout.fileno()))
    return False

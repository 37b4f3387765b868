"""TensorFlow, started without its banner. Import this module only when a network is needed."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from svmqp.runtime.optional import require

STDERR = 2


@contextmanager
def _stderr_discarded() -> Iterator[None]:
    """Mute the file descriptor itself: TensorFlow's C++ prints before it reads any log setting."""
    if sys.stderr is None:  # a program without a console
        yield
        return
    sys.stderr.flush()
    original = os.dup(STDERR)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), STDERR)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(original, STDERR)
        os.close(original)


with _stderr_discarded():
    tf = require("tensorflow", package="tensorflow", needed_by="CNN")
    tf.config.list_logical_devices()  # the search for a GPU has messages of its own

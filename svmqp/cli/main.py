"""Chooses the sub-command, and turns every failure into one line."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from svmqp import __version__
from svmqp.cli.arguments import UsageError, parse
from svmqp.cli.messages import say, warn
from svmqp.cli.options import PARSERS

OVERVIEW = """\
usage: svmqp COMMAND [options] ...

Support vector machines from files. train, predict and scale take the arguments
of libsvm's svm-train, svm-predict and svm-scale.

commands:
  train     fit a model, or cross-validate
  predict   apply a model to new data
  scale     scale the features of libsvm text
  tune      scale, search for C and gamma, train, and score a test file
  export    write a model in the ONNX format
  read      print the handwritten digits on a photographed sheet
  bench     compare the solvers with libsvm on handwritten digits

examples:
  svmqp train -c 10 data.txt data.model
  svmqp predict test.txt data.model predictions.txt
  svmqp tune --label species train.csv test.csv
  svmqp read photo.jpg
  svmqp train --help"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # a name or label may not fit a Windows code page
            stream.reconfigure(errors="backslashreplace")
    command, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if command in ("-h", "--help", "--version"):
        print(f"svmqp {__version__}" if command == "--version" else OVERVIEW)
        return 0
    if command == "bench":
        return import_module("svmqp.bench").main(arguments)
    try:
        if command not in PARSERS:
            raise UsageError(f"{command!r} is not a command (see svmqp --help)")
        options = parse(PARSERS[command](), arguments)
        if options is not None:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *details, **more: warn(message)
                # Only now, so that --help and mistakes do not wait for NumPy.
                import_module(f"svmqp.cli.{command}").run(options)
        sys.stdout.flush()
    except UsageError as error:
        say(f"error: {error}")
        return 2
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 1
    except (ValueError, ImportError, MemoryError) as error:
        say(f"error: {str(error) or 'out of memory'}")
        return 1
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    return 0


def script() -> int:
    """`main` as the whole of a process."""
    # Searching Numba's many objects for garbage, on import and at exit, would outlast a small job.
    gc.set_threshold(1_000_000)
    status = main()
    gc.freeze()
    return status

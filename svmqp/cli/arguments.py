"""Makes argparse understand libsvm's way of writing options."""

import argparse
import codecs
import math
import re
from collections.abc import Callable, Sequence
from typing import NoReturn

LONGEST_AXIS = 1000  # values of C or gamma; more are a slip in the step


class UsageError(Exception):
    """The command line is wrong, whatever the files hold."""


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, files: str, description: str, examples: str) -> None:
        super().__init__(
            prog=f"svmqp {command}",
            usage=f"%(prog)s [options] {files}",
            description=description,
            epilog=f"examples:\n{examples}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            add_help=False,  # libsvm's -h is shrinking
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def parse(parser: Parser, arguments: Sequence[str]) -> argparse.Namespace | None:
    """The options, or None if help was asked for and has been shown."""
    if "--help" in arguments or list(arguments[-1:]) == ["-h"]:
        parser.print_help()
        return None
    words: list[str] = []
    for argument in arguments:
        weighted = re.fullmatch(r"-w(.+)", argument)  # -w-1 5 is the weight 5 for the label −1
        words += ["--weight", weighted[1]] if weighted else [argument]
    # argparse takes -1e-3 for an option, unless it begins with a space.
    words = [f" {word}" if re.fullmatch(r"-[0-9.][-+0-9.,eE]*", word) else word for word in words]
    return parser.parse_intermixed_args(words)


def number(wanted: str, test: Callable[[float], bool] = math.isfinite) -> Callable[[str], float]:
    def convert(word: str) -> float:
        try:
            if test(float(word)):
                return float(word)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be {wanted}, not {word.strip()!r}")

    return convert


def integer(least: int) -> Callable[[str], int]:
    convert = number(f"an integer, at least {least}", lambda x: least <= x < 2**31 and x == int(x))
    return lambda word: int(convert(word))


def one_of(names: dict[str, str], unnumbered: dict[str, str]) -> Callable[[str], str]:
    """Takes libsvm's number, libsvm's name or ours, and gives ours. libsvm lacks `unnumbered`."""
    spellings = {word.lower(): ours for ours, name in unnumbered.items() for word in (ours, name)}
    spellings |= {
        spelling.lower(): ours
        for code, (ours, theirs) in enumerate(names.items())
        for spelling in (str(code), ours, theirs)
    }

    def convert(word: str) -> str:
        if (key := word.lower().replace("-", "_")) not in spellings:
            numbered = [f"{code} or {name}" for code, name in enumerate(names.values())]
            listed = ", ".join([*numbered, *unnumbered.values()])
            raise argparse.ArgumentTypeError(f"must be one of {listed}; not {word.strip()!r}")
        return spellings[key]

    return convert


def powers_of_two(word: str) -> list[float]:
    """grid.py's BEGIN,END,STEP of exponents."""
    exponent = number("exponents between -100 and 100", lambda x: abs(x) <= 100)
    parts = [exponent(part) for part in word.split(",")]
    if len(parts) == 1:
        return [2 ** parts[0]]
    if len(parts) != 3 or not parts[2] or not 0 <= (parts[1] - parts[0]) / parts[2] < LONGEST_AXIS:
        raise argparse.ArgumentTypeError(f"must be BEGIN,END,STEP, such as -5,15,2; not {word!r}")
    begin, end, step = parts
    return [2 ** (begin + k * step) for k in range(int((end - begin) / step + 1e-9) + 1)]


def encoding(name: str) -> str:
    try:
        "a".encode(name)
        return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not an encoding") from None

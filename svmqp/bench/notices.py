"""What the bench says on standard error. Standard output holds only results."""

import sys


class BenchError(Exception):
    """A problem that the user can fix, reported in one line."""


def say(message: object) -> None:
    print(" ".join(str(message).splitlines()), file=sys.stderr, flush=True)

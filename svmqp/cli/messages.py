"""What the commands say on standard error. Standard output holds only results."""

import sys


def say(message: object) -> None:
    print("svmqp:", *str(message).splitlines(), file=sys.stderr, flush=True)


def note(message: object, quiet: bool) -> None:
    """What was assumed, for the user to check."""
    if not quiet:
        say(message)


def warn(message: object) -> None:
    say(f"warning: {message}")

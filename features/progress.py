"""The progress bar of a front-end that trains."""

from collections.abc import Iterable

from rich.console import Console
from rich.progress import track


def with_progress(steps: range, description: str, verbose: bool | None) -> Iterable[int]:
    """The steps, behind a bar on stderr. `verbose=None` shows it only if someone is watching."""
    console = Console(stderr=True)
    shown = (console.is_terminal or console.is_jupyter) if verbose is None else verbose
    if not shown:
        return steps
    # A bar that nobody asked for clears itself, so that many fits do not fill the screen.
    return track(steps, description, console=console, transient=verbose is None)

"""What the pictures share: axes, colours, and legends that show labels as they are."""

from typing import TYPE_CHECKING, Any

from svmqp.runtime.optional import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:
    Axes = Any

INK, GREY = "#22262e", "#7b828e"
RED = "#c2362b"
LEGEND_ROWS = 22  # that fit beside a picture of the usual height
# The first six are from Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
COLOURS_BEYOND = ("#7a5cc4", "#8c6d31", "#a3b018", "#666666")

# For text that the user chose: "$5 to $10" is not a formula.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.4)) -> Axes:
    if ax is not None:
        return ax
    pyplot = require("matplotlib.pyplot", package="matplotlib", needed_by="svmqp.plot")
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def colour(index: int) -> str:
    palette = COLOURS + COLOURS_BEYOND
    return palette[index % len(palette)]


def legend(ax: Axes, entries: list[tuple[Any, object]]) -> None:
    """A legend to the right of the picture, from pairs of an artist and its label."""
    # The texts go in afterwards, since matplotlib hides a label that starts with an underscore.
    box = ax.legend(
        [artist for artist, _ in entries],
        ["label"] * len(entries),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        ncols=1 + len(entries) // LEGEND_ROWS,
    )
    for handle in filter(None, box.legend_handles):
        handle.set_alpha(max(handle.get_alpha() or 1, 0.4))  # faded marks are still legible here
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=str(label), **PLAIN)

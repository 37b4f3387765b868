"""Pictures of digits: one on its way through a front-end, and those that a model misread."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import unique_labels

from svmqp.features.images import as_images
from svmqp.plot.canvas import GREY, PLAIN, Axes, axes, colour
from svmqp.runtime.arrays import Array, dense

PANELS_ACROSS = 5
DIGITS_ACROSS = 8


def stages(front_end: Any, image: Any, *, ax: Axes | None = None) -> Axes:
    """Draw one image after each step of a front-end, which turns images into features.

    A transformer with a method `stages(image)` shows what happens inside it, and any other shows
    its output. A classifier at the end gives the title.

    Parameters
    ----------
    front_end : transformer or Pipeline
        One front-end, or a fitted pipeline.
    image : array
        One picture, or one flat row of square pixels.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib Axes
        The one that was drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from svmqp import plot
    >>> from svmqp.features import HOG
    >>> ax = plot.stages(HOG(), load_digits().images[0])
    >>> ax.child_axes[0].get_title()
    '1. input'
    """
    steps = (
        [step for _, step in front_end.steps] if isinstance(front_end, Pipeline) else [front_end]
    )
    steps = [step for step in steps if step not in (None, "passthrough")]
    panels, title = [("input", _picture(image))], ""
    batch: Any = np.asarray(image)[None]
    for step in steps:
        if step is steps[-1] and hasattr(step, "predict"):
            title = f"read as {step.predict(batch)[0]}"
        if hasattr(step, "stages"):
            panels += step.stages(np.asarray(batch)[0]).items()
            batch = step.transform(batch)
        elif hasattr(step, "transform"):
            batch = step.transform(batch)
            panels.append((type(step).__name__, np.asarray(dense(batch))[0]))

    across = math.ceil(len(panels) / math.ceil(len(panels) / PANELS_ACROSS))  # even rows
    ax, cells = _sheet(ax, len(panels), across, inches=1.9, title=title)
    for k, (cell, (name, values)) in enumerate(zip(cells, panels, strict=True)):
        cell.set_title(f"{k + 1}. {name}", size="small", **PLAIN)
        if k == 0:
            _show(cell, values)
        else:
            _draw_stage(cell, values)
    return ax


def mistakes(
    images: Any,
    labels: Any,
    predicted: Any,
    *,
    names: Sequence[object] | None = None,
    at_most: int = 40,
    ax: Axes | None = None,
) -> Axes:
    """Draw the images that were misread, each captioned "true → predicted".

    Parameters
    ----------
    images : array or list
        A stack of pictures, flat rows of square pixels, or a list of pictures of any sizes.
    labels : array of shape (images,)
        What each really shows.
    predicted : array of shape (images,)
        What the model read.
    names : sequence, optional
        What to write beneath each, such as its file's name. By default its index.
    at_most : int, default=40
        How many to draw.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib Axes
        The one that was drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from svmqp import plot
    >>> plot.mistakes(load_digits().images[:3], [0, 1, 2], [0, 7, 2]).get_title()
    '1 of 3 misread (true → predicted)'
    """
    images = images.to_numpy() if hasattr(images, "to_numpy") else dense(images)
    labels, predicted = column_or_1d(labels), column_or_1d(predicted)
    names = range(len(images)) if names is None else list(names)
    lengths = [len(images), len(labels), len(predicted), len(names)]
    if len(set(lengths)) > 1:
        raise ValueError(f"images, labels, predicted and names differ in length: {lengths}.")
    if at_most < 1:
        raise ValueError(f"at_most must be 1 or more, got {at_most}.")
    unique_labels(labels, predicted)  # refuses text against numbers, which would all differ
    wrong = np.flatnonzero(labels != predicted)
    shown = wrong[:at_most]
    title = f"{len(wrong):,} of {len(labels):,} misread"
    title += f", the first {len(shown)} shown" if len(shown) < len(wrong) else ""
    title += " (true → predicted)" if len(wrong) else ""

    ax, cells = _sheet(ax, len(shown), min(max(len(shown), 4), DIGITS_ACROSS), 1.05, title)
    for cell, row in zip(cells, shown, strict=True):
        _show(cell, _picture(images[row]))
        caption = f"{_short(labels[row], 6)} → {_short(predicted[row], 6)}"
        cell.set_title(caption, size="small", pad=3, **PLAIN)
        cell.set_xlabel(_short(names[row], 16), size="x-small", color=GREY, labelpad=2, **PLAIN)
    return ax


def _sheet(
    ax: Axes | None, count: int, across: int, inches: float, title: str
) -> tuple[Axes, list[Axes]]:
    """Blank axes with a title, and `count` small ones inside, in rows of `across`."""
    down = max(1, math.ceil(count / across))
    ax = axes(ax, size=(inches * across, (inches + 0.2) * down + 0.3))
    ax.set_axis_off()
    ax.set_title(title, **PLAIN)
    # The same strip is left for captions whatever the size, so small cells give up more.
    spare = 0.42 / (inches + 0.2)
    cells = []
    for row, column in (divmod(k, across) for k in range(count)):
        left, bottom = (column + 0.05) / across, (down - 1 - row + 0.4 * spare) / down
        cell = ax.inset_axes((left, bottom, 0.9 / across, (1 - spare) / down), xticks=[], yticks=[])
        cell.spines[:].set_color("#d0d4db")
        cells.append(cell)
    return ax, cells


def _short(label: object, length: int) -> str:
    text = str(label)
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"


def _picture(image: Any) -> Array:
    pixels = np.asarray(image)
    return as_images([pixels])[0] if pixels.ndim == 1 else pixels


def _show(cell: Axes, picture: Array) -> None:
    cell.imshow(picture, "gray", vmin=min(0, picture.min()))


def _draw_stage(cell: Axes, values: Array) -> None:
    if np.iscomplexobj(values):
        _draw_gradients(cell, values)
    elif values.ndim == 3:
        _draw_histograms(cell, values)
    elif values.ndim == 2:
        _show(cell, values)
    else:
        cell.stairs(values.ravel(), fill=True, color=colour(0))
        cell.set_box_aspect(1)
        cell.set_xlabel(f"{values.size:,} values", size="x-small", color=GREY, labelpad=2)


def _draw_gradients(cell: Axes, gradient: Array) -> None:
    """Hue is the direction, and brightness the length."""
    from matplotlib.colors import hsv_to_rgb

    length, hue = np.abs(gradient), np.angle(gradient) / (2 * np.pi) % 1
    cell.imshow(hsv_to_rgb(np.dstack([hue, np.full_like(hue, 0.75), length / (length.max() or 1)])))
    cell.set_xlabel("hue is direction", size="x-small", color=GREY, labelpad=2)


def _draw_histograms(cell: Axes, histograms: Array) -> None:
    """A ray for each direction of each cell, as long as √h and in that direction's hue."""
    from matplotlib.collections import LineCollection
    from matplotlib.colors import hsv_to_rgb

    rows, columns, directions = histograms.shape
    y, x, k = np.indices(histograms.shape).reshape(3, -1)
    reach = (0.45 + 0.03 * rows) * np.sqrt(histograms.ravel() / (histograms.max() or 1))
    angle = 2 * np.pi * k / directions
    rays = np.array([[x, y], [x + reach * np.cos(angle), y + reach * np.sin(angle)]])
    hues = hsv_to_rgb(np.column_stack([k / directions, np.full(len(k), 0.75), np.ones(len(k))]))
    cell.add_collection(
        LineCollection(list(rays.transpose(2, 0, 1)), colors=hues, lw=0.5 + 3 / rows)
    )
    cell.set(xlim=(-0.6, columns - 0.4), ylim=(rows - 0.4, -0.6), aspect="equal", facecolor="black")

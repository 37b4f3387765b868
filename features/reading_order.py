"""Sorting the digits of a sheet into lines, which may slant."""

import numpy as np

ANGLES = np.radians(np.arange(-25, 26))
STEEPEST = 0.6  # slope from a digit to a neighbour in its line
NEIGHBOURS = 4  # of each digit, which show the way that a line runs

# Shares of the height of a usual digit.
IN_LINE = 0.2  # how far the middles of neighbours usually lie from a straight line
SAME_LINE = 0.7  # and how far at most
RECENT = 3  # digits, from which a line's level is taken, so that it may curve


def in_lines(boxes: np.ndarray) -> list[list[int]]:
    """The numbers of the (left, top, right, bottom) boxes: lines from the top, left to right."""
    # As complex numbers x + iy, in heights of a digit: to turn them all is then one product.
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2 @ [1, 1j] / np.median(boxes[:, 3] - boxes[:, 1])
    level = middles * np.exp(-1j * _slant(middles))
    x, y = level.real, level.imag
    lines: list[list[int]] = []
    ends: list[float] = []  # the level at which each line has arrived
    for digit in np.argsort(x).tolist():
        off = np.abs(np.array(ends) - y[digit])
        if not len(off) or off.min() > SAME_LINE:
            lines.append([digit])
            ends.append(y[digit])
        else:
            line = lines[nearest := off.argmin()]
            line.append(digit)
            ends[nearest] = y[line[-RECENT:]].mean()
    return sorted(lines, key=lambda line: y[line].mean())


def _slant(middles: np.ndarray) -> float:
    """The angle at which most digits are in line with their neighbours."""
    steps = []
    for middle in middles:
        step = middles - middle
        step = step[np.abs(step.imag) < STEEPEST * step.real]  # and to the right
        steps += step[np.argsort(np.abs(step))[:NEIGHBOURS]].tolist()
    turned = np.outer(np.exp(-1j * ANGLES), steps)
    # A near neighbour counts most: far ones also line up along the diagonals of a table.
    votes = (np.exp(-((turned.imag / IN_LINE) ** 2) / 2) / np.abs(turned)).sum(axis=1)
    return float(ANGLES[np.argmax(votes * np.cos(ANGLES))]) if steps else 0.0

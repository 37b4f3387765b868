"""Splits a fit into jobs: one problem for each pair of classes, and small ones in stacks."""

from typing import NamedTuple

import numpy as np

from svmqp import tuning
from svmqp.model.voting import class_pairs
from svmqp.operators.shared_rows import PADDING
from svmqp.runtime.arrays import Array
from svmqp.training.training_set import TrainingSet

_SIGNS = np.array([-1.0, 1.0])


class Job(NamedTuple):
    functions: Array  # the decision functions that it finds: numbers of pairs, or just 0
    stacked: bool  # whether it goes to the compiled solver of small problems


class Layout(NamedTuple):
    """The rows of a job's problems. With several, `column` has a row for each."""

    rows: Array  # the training rows that any of them has
    column: Array  # places in `rows`, or PADDING
    y: Array  # targets; or −1 for the first class of a pair, and +1 for the second


class Pairs:
    """The pairs of classes of a training set. With two classes or none, there is one problem."""

    def __init__(self, data: TrainingSet, by_class: bool) -> None:
        """`by_class` asks for the rows of a class to be together, even with only two."""
        self.data, self.present = data, (data.weight > 0).nonzero()[0]
        self.classes = data.class_count
        if by_class or self.classes > 2:
            labels = data.y[self.present]
            self.present = self.present[labels.argsort(kind="stable")]
            self.sizes = np.bincount(labels)

    def problem_sizes(self) -> Array:
        if self.classes <= 2:
            return np.array([len(self.present)])
        first, second = class_pairs(self.classes)
        return self.sizes[first] + self.sizes[second]

    def jobs(self, stacked_rows: int, shared_rows: int) -> list[Job]:
        """Problems of up to `stacked_rows` are stacked, and share one K of up to `shared_rows`."""
        if self.classes <= 2:
            return [Job(np.zeros(1, np.intp), len(self.present) <= stacked_rows)]
        first, second = class_pairs(self.classes)
        pairs, largest = np.arange(len(first)), int(self.sizes.max())
        together = (
            len(self.present) <= shared_rows and np.sort(self.sizes)[-2:].sum() <= stacked_rows
        )
        if together and 2 * largest * len(pairs) <= tuning.STACK_ENTRIES:
            return [Job(pairs, True)]
        small = self.problem_sizes() <= stacked_rows
        jobs = [Job(pair, False) for pair in pairs[~small, None]]
        if small.any():  # one stack for each two tiles of classes
            tile, pairs = self._tiles(shared_rows // 2), pairs[small]
            a, b = tile[first[pairs]], tile[second[pairs]]
            key = np.minimum(a, b) * self.classes + np.maximum(a, b)
            order = key.argsort(kind="stable")
            cuts = np.flatnonzero(np.diff(key[order])) + 1
            jobs += [Job(stack, True) for stack in np.split(pairs[order], cuts)]
        return jobs

    def _tiles(self, most_rows: int) -> Array:
        """The tile of each class. Classes of a like size go together, to spare padding."""
        tile, count, rows, smallest = np.empty(self.classes, np.intp), 0, 0, 0
        for c in self.sizes.argsort(kind="stable").tolist():
            size = int(self.sizes[c])
            if (
                rows + size
                > max(tuning.TILE_CLASS_ROWS, min(tuning.TILE_CLASSES * size, most_rows))
                or size > 2 * smallest + tuning.HARMLESS_PADDING
            ):
                count, rows, smallest = count + 1, 0, size
            tile[c], rows = count, rows + size
        return tile

    def layout(self, job: Job) -> Layout:
        if self.classes <= 2:
            y = self.data.y[self.present]
            return Layout(self.present, np.arange(len(y)), y if self.classes == 1 else _SIGNS[y])
        sides = [side[job.functions] for side in class_pairs(self.classes)]
        sizes = np.zeros_like(self.sizes)
        for side in sides:
            sizes[side] = self.sizes[side]
        ends, (used,) = self.sizes.cumsum(), sizes.nonzero()
        rows = np.concatenate([self.present[ends[c] - sizes[c] : ends[c]] for c in used.tolist()])
        starts, columns = sizes.cumsum() - sizes, []
        for side in sides:
            places = np.arange(sizes[side].max())
            columns.append(
                np.where(places < sizes[side, None], starts[side, None] + places, PADDING)
            )
        column, y = np.hstack(columns), _SIGNS.repeat([part.shape[1] for part in columns])
        return Layout(rows, column if len(column) > 1 else column[0], y)

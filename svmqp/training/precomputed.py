"""What a matrix of precomputed kernel values must be like."""

import numpy as np

from svmqp.runtime.arrays import Array, slices


def check_kernel_matrix(K: Array) -> None:
    if K.shape[0] != K.shape[1]:
        raise ValueError(
            f'With kernel="precomputed", X must be the square matrix of kernel values between '
            f"the training rows. Its shape is {K.shape}."
        )
    parts = slices(len(K), 256)
    allowed = 1e-5 * max(float(np.abs(K.diagonal()).max()), float(np.abs(K[0]).max()))
    for k, rows in enumerate(parts):
        for columns in parts[k:]:
            difference = np.abs(np.subtract(K[rows, columns], K[columns, rows].T, dtype=float))
            if difference.max() > allowed:
                i, j = np.argwhere(difference > allowed)[0] + (rows.start, columns.start)
                raise ValueError(
                    f'With kernel="precomputed", X must be symmetric, but X[{i}, {j}] is '
                    f"{K[i, j]:g} and X[{j}, {i}] is {K[j, i]:g}. Pass the kernel between the "
                    "training rows and themselves, or (X + X.T) / 2."
                )

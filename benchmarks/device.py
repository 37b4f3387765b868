"""Measures the two targets of the GPU path, against the CPU path on the same machine.

python -m benchmarks.device cuda
"""

import argparse
import time
from typing import Any

import numpy as np
from sklearn.datasets import make_classification

from svmqp import SVM
from svmqp.datasets import load_mnist
from svmqp.runtime.device import Device, device_named
from svmqp.runtime.hardware import thread_count

MNIST_SECONDS, NOISY_SPEEDUP = 0.5, 10
WARMING_ROWS = 5000  # enough to compile our loops and to start the device's libraries


def noisy(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Two classes in 20 features. One label in ten is drawn at random."""
    return make_classification(rows, 20, flip_y=0.1, random_state=0)


def seconds_to_fit(where: str, model: SVM, X: Any, y: Any) -> float:
    """A fit ends with its model on the host, so the device has finished when the clock stops."""
    model.fit(X[:WARMING_ROWS, :], y[:WARMING_ROWS])
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    found = model.certificate_
    print(f"  {where}: {seconds:.2f} s, {found.status}, dual objective {found.dual_objective:.7g}")
    return seconds


def compare(name: str, model: SVM, X: np.ndarray, y: np.ndarray, device: Device) -> list[float]:
    """Seconds on the device and on the CPU."""
    X = X.astype(np.float32)
    print(f"{name}, {len(X):,} rows", flush=True)
    return [
        seconds_to_fit(str(device.place), model, device.put(X), y),
        seconds_to_fit(f"CPU, {thread_count(None)} threads", model, X, y),
    ]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.device", description=__doc__)
    parser.add_argument("device", help="as for svmqp train --device")
    parser.add_argument("--digits", type=int, default=60_000, help="of MNIST; 0 for none")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the noisy data")
    options = parser.parse_args(arguments)
    if (device := device_named(options.device)) is None:
        parser.error("name a device other than the CPU")
    if not device.true_float32:
        print("The device is set to multiply with few digits (TF32), so float64 is used.")
    if options.digits:
        images, labels = (part[: options.digits] for part in load_mnist())
        there, _ = compare("MNIST", SVM(C=10), images.reshape(-1, 784) / 255, labels, device)
        print(f"  {there:.2f} s; the target is {MNIST_SECONDS} s for 60,000 rows")
    there, here = compare("Noisy labels", SVM(), *noisy(options.rows), device)
    print(f"  {here / there:.2g}x the CPU; the target is {NOISY_SPEEDUP}x for 1,000,000 rows")


if __name__ == "__main__":
    main()

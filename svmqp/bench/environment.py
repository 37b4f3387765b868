"""The software and hardware that the figures came from."""

import platform
import sys

from llvmlite.binding import get_host_cpu_name
from threadpoolctl import threadpool_info

from svmqp.runtime.machine import memory_bytes, thread_count

MODULES = ("svmqp", "numpy", "scipy", "numba", "cvxopt", "sklearn", "cv2", "PIL", "tensorflow")


def environment() -> dict[str, str]:
    loaded = [f"{name} {sys.modules[name].__version__}" for name in MODULES if name in sys.modules]
    blas = [
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture', 'any processor')})"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    ]
    return {
        "Processor": f"{platform.machine()}, {get_host_cpu_name()}, {thread_count(None)} threads",
        "Memory": f"{memory_bytes() / 2**30:.0f} GB",
        "System": platform.platform(),
        "Python": platform.python_version(),
        "Packages": ", ".join(loaded),
        "BLAS": ", ".join(dict.fromkeys(blas)) or "the system's own",
    }

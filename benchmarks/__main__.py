"""Runs the speed suite: `python -m benchmarks --help`."""

import argparse
import json
import re
import sys
from pathlib import Path

from benchmarks import peers, report
from benchmarks.measure import measure
from benchmarks.workloads import WORKLOADS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("only", nargs="?", default="", help='a regex for "group: workload"')
    parser.add_argument("--quick", action="store_true", help="leave out the slow runs")
    parser.add_argument("--limit", type=float, default=600, help="seconds until a peer is stopped")
    parser.add_argument("--publish", action="store_true", help="update the manual with the results")
    arguments = parser.parse_args()

    missing = [solver for solver in peers.MODULES if not peers.installed(solver)]
    if missing:
        print(f'Not installed: {", ".join(missing)}. pip install ".[peers]"', file=sys.stderr)
    results = {}
    for workload in WORKLOADS:
        title = f"{workload.group}: {workload.name}"
        left_out = [*missing, *(workload.slow if arguments.quick else ())]
        if not re.search(arguments.only, title) or "svmqp" in left_out:
            continue
        solvers = [solver for solver in ("svmqp", *workload.peers) if solver not in left_out]
        try:
            results[title] = measure(workload, solvers, arguments.limit)
        except FileNotFoundError as error:
            print(f"{title}: skipped, {error}", file=sys.stderr)
            continue
        print(report.line(title, results[title]), file=sys.stderr, flush=True)
        if arguments.publish:
            stored = Path(__file__).with_name("results.json")
            earlier = json.loads(stored.read_text()) if stored.exists() else {}
            stored.write_text(json.dumps(earlier | results, indent=1) + "\n")
    if arguments.publish:
        report.publish(json.loads(Path(__file__).with_name("results.json").read_text()))
    print(report.tables(results))


if __name__ == "__main__":
    main()

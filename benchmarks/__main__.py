"""Times svmqp beside other solvers. docs/benchmarks.md has the method."""

import argparse
import json
import re
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks import peers, publishing
from benchmarks.contest import Contest
from benchmarks.workloads import BASELINE, GROUPS, LINEAR_PEERS, OURS, PEERS, WORKLOADS, Workload

PUBLISHED = Path(__file__).with_name("results.json")
THOROUGH_CAP = 600  # seconds


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 1 if svmqp failed, was stopped or missed the optimum on some workload."""
    parser = _parser()
    options = parser.parse_args(argv)
    if options.publish and options.no_peers:
        parser.error("--publish needs the peers")
    if options.against and not (options.against / "svmqp" / "__init__.py").is_file():
        parser.error(f"{options.against} is not a checkout of svmqp")
    chosen = _chosen(options.only, options.held_out or options.publish)
    if not chosen:
        parser.error("no workload matches; see --list --held-out")
    if options.list:
        print(*(each.title + " (held out)" * each.held_out for each in chosen), sep="\n")
        return 0

    file = options.results or (PUBLISHED if options.publish or options.report else None)
    stored = json.loads(file.read_text("utf-8")) if file and file.exists() else {}
    if options.report and not stored:
        parser.error(f"{file} has no results")
    fresh = {} if options.report else _run(chosen, options, stored, file)
    found = publishing.entries(fresh)
    if options.publish or options.report:
        found = publishing.entries(stored)
        publishing.publish(found)
    else:
        for group in dict.fromkeys(entry.workload.group for entry in found):
            print(f"## {group}\n\n{publishing.group_tables(found, group)}")
    if options.against:
        print(f"## The time of {options.against} over ours\n")
        print(publishing.against_baseline(publishing.entries(fresh)))
    print(f"## Means\n\n{publishing.headlines(found)}")
    return int(any(entry.fault for entry in found))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    groups = ", ".join(GROUPS)
    parser.add_argument("only", nargs="*", help=f'groups ({groups}), or regexes for "group: name"')
    for flag, meaning in {
        "--list": "name the workloads, and run nothing",
        "--held-out": "also run the workloads that are held out of profiling",
        "--publish": "run those too, update results.json, and then do as --report",
        "--report": "run nothing; rewrite the manual's tables and chart from the stored results",
        "--no-peers": "time svmqp only",
        "--thorough": f"also run the slow peers, and stop none before {THOROUGH_CAP} s",
    }.items():
        parser.add_argument(flag, action="store_true", help=meaning)
    parser.add_argument("--against", type=Path, metavar="DIR", help="time another checkout too")
    parser.add_argument("--results", type=Path, metavar="FILE", help="store the results here")
    parser.add_argument("--turns", type=int, default=3, help="of each quick solver; default: 3")
    return parser


def _chosen(words: list[str], held_out: bool) -> list[Workload]:
    patterns = [f"^{word}:" if word in GROUPS else word for word in words] or [""]
    matching = [each for each in WORKLOADS if any(re.search(p, each.title) for p in patterns)]
    return [each for each in matching if held_out or not each.held_out]


def _run(
    chosen: list[Workload], options: argparse.Namespace, stored: dict[str, Any], file: Path | None
) -> dict[str, Any]:
    """Measure each workload, and save it at once among the `stored` results."""
    if missing := [solver for solver in PEERS + LINEAR_PEERS if not peers.installed(solver)]:
        print(f'Not installed: {", ".join(missing)}. pip install ".[peers]"', file=sys.stderr)
    fresh, start = {}, time.monotonic()
    baseline = options.against and options.against.resolve()
    with closing(Contest(options.turns, baseline, options.thorough)) as contest:
        for each in chosen:
            if options.thorough:
                each = replace(each, peers=each.peers + each.slow_peers, cap=THOROUGH_CAP)
            others = [] if options.no_peers else [p for p in each.peers if p not in missing]
            try:
                result = contest.measure(each, [OURS, *[BASELINE] * bool(options.against), *others])
            except FileNotFoundError as error:
                print(f"{each.title}: skipped, {error}", file=sys.stderr)
                continue
            fresh[each.title] = stored[each.title] = result
            if file:
                unfinished = file.with_suffix(".part")
                unfinished.write_text(json.dumps(stored, indent=1) + "\n", "utf-8")
                unfinished.replace(file)
            [entry] = publishing.entries({each.title: result})
            print(f"[{time.monotonic() - start:3.0f} s] {publishing.line(entry)}", file=sys.stderr)
    return fresh


if __name__ == "__main__":
    sys.exit(main())

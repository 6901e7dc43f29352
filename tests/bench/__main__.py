"""`make bench`: measure exports from the simulator, check that each is whole, and save the results."""

import argparse
import json
import multiprocessing
import os
import platform
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path

from . import chart
from .runs import OUTPUT, WORK, BenchError, Run
from .scenarios import SCENARIOS, STANDARD_PAGES, Figure, warm_up


def _arguments():
    listing = "\n".join(f"  {name:<14}{scenario.__doc__}" for name, scenario in SCENARIOS.items())
    parser = argparse.ArgumentParser(
        "python -m tests.bench",
        description=__doc__,
        epilog=f"scenarios:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help="which to run; by default all")
    parser.add_argument("--long", action="store_true", help="also 100,000 pages, and a million")
    parser.add_argument("--pages", type=int, default=STANDARD_PAGES, help="scale every size, for a quick try")
    parser.add_argument("--best-of", type=int, default=3, metavar="N", help="runs for each figure of CPU")
    parser.add_argument(
        "--chart", type=Path, metavar="SVG", help="draw the last comparison; alone, run nothing"
    )
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"no scenario {min(unknown)}; choose from {', '.join(SCENARIOS)}")
    if options.pages < 10 or options.best_of < 1:
        parser.error("--pages must be at least 10, and --best-of at least 1")
    return options


def _line(figure, judged):
    value = f"{figure.value:,}" if isinstance(figure.value, int) else f"{figure.value:,.1f}"
    line = f"  {figure.name:<56}{value:>9} {figure.unit:<9}"
    if judged and figure.at_most is not None:
        return f"{line} at most {figure.at_most:,}: {'met' if figure.value <= figure.at_most else 'MISSED'}"
    return line.rstrip()


def _run(name, options):
    print(f"\n{name}: {SCENARIOS[name].__doc__}", flush=True)
    found = list(SCENARIOS[name](options))
    figures = [each for each in found if isinstance(each, Figure)]
    for figure in figures:
        print(_line(figure, judged=options.pages == STANDARD_PAGES), flush=True)
    results = {
        "pages": options.pages,
        "machine": f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}",
        "runs": [asdict(each) for each in found if isinstance(each, Run)],
        "figures": [asdict(figure) for figure in figures],
    }
    (WORK / f"{name}.json").write_text(json.dumps(results, indent=2))
    shutil.rmtree(OUTPUT, ignore_errors=True)


def _run_apart(name, options):
    """A child's peak memory is never below its parent's, so no scenario may make this process grow."""

    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        process.submit(_run, name, options).result()


def main():
    options = _arguments()
    WORK.mkdir(exist_ok=True)
    names = options.scenarios or ([] if options.chart else SCENARIOS)
    if names:
        warm_up()
        for name in names:
            _run_apart(name, options)
        print(f"\nThe results are in {os.path.relpath(WORK)}/, a JSON file for each scenario.")
    if options.chart:
        saved = WORK / "comparison.json"
        if not saved.exists():
            raise BenchError("There is nothing to draw yet: run the scenario `comparison` first.")
        options.chart.write_text(chart.draw(json.loads(saved.read_text())))


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(str(error))

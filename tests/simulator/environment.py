"""Keeps a developer's own settings away from the exports that tests, the demo and the benchmark run."""

import os


def steers_exports(name):
    return name.upper().startswith(("CONFLUENCE_", "CRAWLER_")) or name.upper().endswith("_PROXY")


def process_environment(**variables):
    """For a child process: `process_environment(**site.env())`."""
    return {name: value for name, value in os.environ.items() if not steers_exports(name)} | variables

"""The standard space read from an export zip or from kept sources, beside the same space over HTTP."""

import shutil
from functools import partial

from tests.simulator import standard_space
from tests.simulator.export_zip import write_export

from .remote import remote_site
from .runs import OUTPUT, UNLIMITED, WORK, Figure, run_command

OLD_VERSIONS = 10


def _write_zip(site, path, old_versions):
    for page in site.wiki.pages() * old_versions:
        site.wiki.edit(page, page.body)
    write_export(site.wiki, path, site=site.url)


def export_zip(options):
    """10,000 pages from an export zip and over HTTP, and from a zip with ten old versions of each."""
    pages, path = options.pages * 10, WORK / "export.zip"
    zipped, live = [], []
    with remote_site(partial(standard_space, pages)) as ask:
        ask(_write_zip, path, 0)
        for _ in range(options.best_of):
            live.append(run_command(f"{pages:,} pages over HTTP", ask))
            zipped.append(run_command(f"{pages:,} pages from a zip", ask, arguments=[str(path)]))
        carried_on = run_command("carried on from the site", ask, fresh=False)
        ask(_write_zip, path, OLD_VERSIONS)
        old = run_command(f"with {OLD_VERSIONS} old versions a page", ask, arguments=[str(path)])
    path.unlink()
    peak_mb = max(run.peak_mb for run in zipped)
    cpu_share = min(run.cpu for run in zipped) / min(run.cpu for run in live)
    yield from (*live, *zipped, carried_on, old)
    yield Figure("peak memory from a zip", peak_mb, "MB", 130)
    yield Figure("CPU as a share of that over HTTP", 100 * cpu_share, "%", 100)
    yield Figure("memory that old versions add", 100 * (old.peak_mb / peak_mb - 1), "%", 10)
    yield Figure("downloads when the site carries on", carried_on.routes.get("download", 0), "", 0)


def kept_sources(options):
    """10,000 pages with and without their sources kept, and converted from those and from a zip."""
    pages, path, backup = options.pages * 10, WORK / "export.zip", WORK / "backup"
    keeping = UNLIMITED | {"CRAWLER_KEEP_SOURCES": "true"}
    plain, kept, zipped, converted = runs = [], [], [], []
    with remote_site(partial(standard_space, pages)) as ask:
        ask(_write_zip, path, 0)
        for _ in range(options.best_of):
            plain.append(run_command(f"{pages:,} pages over HTTP", ask))
            kept.append(run_command("with their sources kept", ask, settings=keeping))
            shutil.rmtree(backup, ignore_errors=True)
            OUTPUT.rename(backup)
            zipped.append(run_command("from a zip", ask, arguments=[str(path)]))
            converted.append(run_command("from the kept sources", ask, arguments=[str(backup)]))
    path.unlink()
    shutil.rmtree(backup)
    yield from (run for group in runs for run in group)
    cpu = [min(run.cpu for run in group) for group in runs]
    yield Figure("CPU that keeping them adds", 100 * (cpu[1] / cpu[0] - 1), "%", 25)
    yield Figure("requests that keeping them adds", kept[0].requests - plain[0].requests)
    yield Figure("converting them: CPU", 100 * cpu[3] / cpu[2], "% of a zip", 100)
    yield Figure("converting them: memory", 100 * converted[0].peak_mb / zipped[0].peak_mb, "% of a zip", 100)

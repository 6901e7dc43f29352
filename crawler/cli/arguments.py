"""Commands, flags and arguments, and the help that explains them."""

from dataclasses import dataclass
from typing import Any, Literal

import click

from crawler.version import __version__


@dataclass(frozen=True, slots=True)
class Command:
    """Its coroutine in `commands.py` has the same name."""

    name: str
    operands: str
    """What follows the name, as the help shows it."""
    purpose: str
    fewest: int = 0
    most: int | None = None
    miscounted: str = ""
    """The error for too few or too many operands."""


EXPORT = Command("export", "[URL ...]", "Export spaces, or pages with their descendants")

COMMANDS = (
    Command(
        "page",
        "URL|ID",
        "Print one page as Markdown",
        fewest=1,
        most=1,
        miscounted="page takes the URL or the id of one page.",
    ),
    Command(
        "convert",
        "FILE|-",
        "Print a saved body as Markdown, offline",
        fewest=1,
        most=1,
        miscounted="convert takes one file, or - for standard input.",
    ),
    Command("stream", "[URL ...]", "Print pages and removals as JSON lines"),
    Command("forget", "TARGET ...", "Take a space or page out of the folder, offline"),
    Command(
        "detach",
        "",
        "Make the folder an ordinary docs repository, offline",
        most=0,
        miscounted="detach takes no URL; name the folder with --output.",
    ),
    Command(
        "spaces",
        "[URL]",
        "List the site's spaces",
        most=1,
        miscounted="spaces takes at most one URL, which names the site.",
    ),
    Command("validate", "[URL ...]", "Try the settings and permissions"),
    Command(
        "verify",
        "",
        "Check the export folder, offline",
        most=0,
        miscounted="verify takes no URL; name the folder with --output.",
    ),
)


# A word that resembles one of these is taken for a slip. Any other word may be a space key.
_CHECKS = ("validate", "verify")

_INTRODUCTION = """\
Usage: {program} [COMMAND] [URL ... | EXPORT.zip] [OPTIONS]
Export Confluence spaces, or pages with their descendants, to Markdown. Or:
"""
_EXAMPLE = """
Example (variables may also be in .env; docs/settings.md has them all):
  export CONFLUENCE_USERNAME=you@example.com CONFLUENCE_TOKEN=...
  {program} https://example.atlassian.net/wiki/spaces/ENG -o wiki
"""


@dataclass(frozen=True, slots=True)
class Invocation:
    command: str
    operands: tuple[str, ...]
    """The words after the command's name."""
    spaces: tuple[str, ...]
    config: str | None
    state: str | None
    overrides: dict[str, Any]
    """The settings that flags gave, by section."""
    body_format: Literal["adf", "storage"] | None
    as_json: bool
    quiet: bool
    silent: bool
    """No summary either, unless something is missing or wrong."""
    verbose: bool
    log_format: str


class _OneScreenCommand(click.Command):
    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(_INTRODUCTION.format(program=ctx.command_path))
        with formatter.indentation():
            formatter.write_dl([(f"{each.name} {each.operands}", each.purpose) for each in COMMANDS])
            formatter.write_paragraph()
            options = [param for param in self.params if isinstance(param, click.Option)]
            formatter.write_dl([row for option in options if (row := option.get_help_record(ctx))])
        formatter.write(_EXAMPLE.format(program=ctx.command_path))


def _one_of(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


@click.command(cls=_OneScreenCommand, context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("words", nargs=-1)
@click.option("-s", "--space", multiple=True, metavar="KEY", help="A space to export; repeat, or use commas")
@click.option("--all", "all_spaces", is_flag=True, help="Export every space that the account can read")
@click.option("-o", "--output", metavar="DIR", help="The export folder (default ./output)")
@click.option("-c", "--config", metavar="FILE", help="A YAML file of settings, or confluence2md's")
@click.option(
    "--mode",
    type=_one_of("updates", "recent", "full"),
    metavar="MODE",
    help="updates (default), recent to ask only for changes, or full",
)
@click.option(
    "--profile",
    type=_one_of("flat", "tree", "mkdocs", "obsidian", "docusaurus", "azure-wiki"),
    metavar="NAME",
    help="flat (default), tree, obsidian, mkdocs, docusaurus, azure-wiki",
)
@click.option("--state", metavar="FILE", help="For stream: remember what was printed")
@click.option("--history", is_flag=True, help="Also commit each page version to Git")
@click.option("--dry-run", is_flag=True, help="Show what would change and write nothing")
@click.option("--strict", is_flag=True, help="Exit 4 if a file or comment is missing")
@click.option("--allow-mass-delete", is_flag=True, help="Delete even if most pages seem to be gone")
@click.option("--rebuild", is_flag=True, help="Set a damaged manifest aside and export again")
@click.option(
    "--format",
    "body_format",
    type=_one_of("adf", "storage"),
    metavar="FORMAT",
    help="For convert: adf or storage (default: by content)",
)
@click.option("--json", "as_json", is_flag=True, help="Print the report in place of the summary")
@click.option("-q", "--quiet", count=True, help="Show no progress; -qq is silent on success")
@click.option("-v", "--verbose", is_flag=True, help="Log every page, file and request")
@click.option(
    "--log-format",
    type=_one_of("text", "json"),
    default="text",
    metavar="FORMAT",
    help="text (default) or json",
)
@click.version_option(__version__, message="confluence-crawler %(version)s", help="Show the version")
def command(
    words: tuple[str, ...],
    space: tuple[str, ...],
    output: str | None,
    config: str | None,
    profile: str | None,
    state: str | None,
    body_format: Literal["adf", "storage"] | None,
    as_json: bool,
    quiet: int,
    verbose: bool,
    log_format: str,
    **crawl: str | bool | None,
) -> Invocation:
    chosen, operands = _split_command(words)
    if quiet and verbose:
        raise click.UsageError("Give --quiet or --verbose, not both.")
    prints_pages = chosen.name in ("page", "convert", "stream")
    if prints_pages and output not in (None, "-"):
        raise click.UsageError(f"{chosen.name} writes no file. Write `> FILE` in place of --output.")
    if output == "-" and not prints_pages:
        raise click.UsageError("An export needs a folder. To print one page, use the command `page URL`.")
    if body_format and chosen.name != "convert":
        raise click.UsageError(
            "--format is for convert. For an export, set CRAWLER_BODY_FORMAT or --profile."
        )
    if state is not None and chosen.name != "stream":
        raise click.UsageError("--state is for stream. An export keeps its state in its folder.")
    if chosen.name == "stream" and (profile or crawl["history"] or crawl["rebuild"]):
        raise click.UsageError("--profile, --history and --rebuild are for a folder, and stream writes none.")
    # An unset shell variable must not send the run to whatever the other settings name.
    given = {
        "A URL": operands,
        "--space": space,
        "--output": [output],
        "--config": [config],
        "--state": [state],
    }
    for name, values in given.items():
        if any(value is not None and not value.strip(", ") for value in values):
            raise click.UsageError(f"{name} is empty; give it a value or leave it out.")
    flags: dict[str, dict[str, Any]] = {"crawl": crawl, "output": {"dir": output, "profile": profile}}
    overrides = {
        section: {key: value for key, value in keys.items() if value} for section, keys in flags.items()
    }
    return Invocation(
        command=chosen.name,
        operands=operands,
        spaces=space,
        config=config,
        state=state,
        overrides=overrides,
        body_format=body_format,
        as_json=as_json and chosen.name != "stream",  # whose every line is an item
        quiet=quiet > 0,
        silent=quiet > 1,
        verbose=verbose,
        log_format=log_format,
    )


def explain_usage(error: click.UsageError) -> str:
    if isinstance(error, click.NoSuchOption):
        # Imported here, as only this mistake needs the settings.
        from crawler.settings.entries import intended_variable

        name = error.option_name.lstrip("-").replace("-", "_").upper()
        variable = intended_variable(f"CRAWLER_{name}")
        has_flag = any(
            flag.replace("-", "_").upper()[2:] in (variable or "") for flag in error.possibilities or ()
        )
        if variable and not has_flag:
            return f"There is no flag {error.option_name}; set {variable} in the environment or in .env."
    return f"{error.format_message()} See --help."


def _split_command(words: tuple[str, ...]) -> tuple[Command, tuple[str, ...]]:
    chosen = next((each for each in COMMANDS if words[:1] == (each.name,)), EXPORT)
    operands = words if chosen is EXPORT else words[1:]
    if len(operands) < chosen.fewest or (chosen.most is not None and len(operands) > chosen.most):
        raise click.UsageError(chosen.miscounted)
    for word in operands if chosen.name in (EXPORT.name, "stream", *_CHECKS) else ():
        from difflib import get_close_matches

        if word in ("export", "help"):
            raise click.UsageError(f"There is no command {word!r}; to export, give a URL or --space KEY.")
        if intended := get_close_matches(word, _CHECKS, cutoff=0.8):
            raise click.UsageError(f"Write {intended[0]} as the first word, or --space {word} for a space.")
    return chosen, operands

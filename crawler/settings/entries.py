"""What the user wrote in arguments, the environment, `.env` and the YAML file, misspellings included."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from dotenv.parser import parse_stream
from pydantic import BaseModel

from crawler.errors import SettingsError
from crawler.settings.sections import SECTIONS
from crawler.settings.values import bare

if TYPE_CHECKING:
    from yaml import Node

_YAML_NULLS = ("", "~", "null")
_PREFIXES = {"confluence": "CONFLUENCE", "crawl": "CRAWLER"}


class Key(NamedTuple):
    section: str
    name: str

    def __str__(self) -> str:
        return f"{self.section}.{self.name}"

    @property
    def variable(self) -> str:
        prefix = _PREFIXES.get(self.section, f"CRAWLER_{self.section}")
        return f"{prefix}_{self.name}".upper()


KEYS = tuple(Key(section, name) for section, model in SECTIONS.items() for name in model.model_fields)
VARIABLES = {key.variable: key for key in KEYS}

# confluence2md needs these two limits; here no queue fills up and no run is cut short.
IGNORED = (Key("crawl", "queue_size"), Key("crawl", "timeout_minutes"))

# A run that needs one of these stops without it.
ESSENTIAL = tuple(Key("confluence", name) for name in ("url", "space", "username", "token"))

# What other Confluence tools call the four variables that everyone needs, and what --all suggests.
_SYNONYMS = {
    "BASE_URL": "URL",
    "USER": "USERNAME",
    "EMAIL": "USERNAME",
    "API_TOKEN": "TOKEN",
    "API_KEY": "TOKEN",
    "PASSWORD": "TOKEN",
    "PAT": "TOKEN",
    "SPACE_KEY": "SPACE",
    "ALL": "ALL_SPACES",
}


def _alike(name: str, known: Iterable[str], cutoff: float = 0.6) -> list[str]:
    from difflib import get_close_matches  # Only a mistake needs it.

    return get_close_matches(name, known, cutoff=cutoff)


def intended_variable(name: str) -> str | None:
    # Compared without the prefix, which would make all names look alike.
    by_ending = {variable.partition("_")[2]: variable for variable in VARIABLES}
    ending = name.partition("_")[2]
    matches = _alike(_SYNONYMS.get(ending, ending), by_ending, cutoff=0.75)
    return by_ending[matches[0]] if matches else None


def _variable_without_section(name: str) -> str | None:
    """CRAWLER_OUTPUT_PROFILE for CRAWLER_PROFILE."""
    return next((key.variable for key in KEYS if name == f"CRAWLER_{key.name}".upper()), None)


def _advice_on_key(section: str, name: str = "") -> str:
    """What to write in place of an unknown key, or of an unknown section."""
    if section in SECTIONS:
        own = {key.name: key for key in KEYS if key.section == section}
        known = {**{key.name: key for key in KEYS}, **own}
        matches = [str(known[match]) for match in _alike(name.lower(), known, cutoff=0.7)]
        choices = f"the keys of {section} are {', '.join(own)}"
    else:
        misplaced = [
            str(key) for key in KEYS if section.lower() in (key.name, str(key), key.variable.lower())
        ]
        matches = misplaced or _alike(section.lower(), SECTIONS)
        choices = f"the sections are {', '.join(SECTIONS)}"
    if not matches:
        return choices
    parent, _, child = matches[0].partition(".")
    return (
        f"did you mean {child}, indented under {parent}?"
        if child and parent != section
        else (f"did you mean {matches[0]}?")
    )


class Entry(NamedTuple):
    key: Key
    value: Any
    origin: str
    """The name that the user wrote, and where."""


class Variable(NamedTuple):
    name: str
    value: str
    place: str = ""


class Note(NamedTuple):
    """On a variable that is ignored."""

    text: str
    intended: Key | None = None


def argument_entries(sections: Mapping[str, Any]) -> Iterator[Entry]:
    for section, values in sections.items():
        if section not in SECTIONS:
            raise SettingsError(f"{section} is not a section of the settings; {_advice_on_key(section)}")
        if isinstance(values, BaseModel):
            values = {name: getattr(values, name) for name in values.model_fields_set}
        if not isinstance(values, Mapping):
            raise SettingsError(f"{section} must be a dict; {_advice_on_key(section)}")
        for name, value in values.items():
            yield from _known_entry(Key(section, str(name)), value)


def _known_entry(key: Key, value: Any, place: str = "") -> Iterator[Entry]:
    if key in KEYS:
        yield Entry(key, value, f"{key}{place}")
    elif key not in IGNORED:
        raise SettingsError(f"{key}{place} is not a setting; {_advice_on_key(*key)}")


def environment_variables() -> list[Variable]:
    return [Variable(name.upper(), value) for name, value in os.environ.items()]


def dotenv_variables(path: Path) -> list[Variable]:
    """The file's variables, with nothing expanded, so that a token keeps its `$`."""
    # A folder of this name is someone's virtual environment.
    if not os.path.exists(path) or path.is_dir():
        return []
    variables = []
    for binding in parse_stream(io.StringIO(_read_text(path))):
        text = binding.original.string
        line = binding.original.line + text[: -len(text.lstrip())].count("\n")
        name = (binding.key or "").upper()
        if binding.value is not None and name.isidentifier():
            variables.append(Variable(name, binding.value, f" ({path} line {line})"))
        elif binding.error or name:
            for word in re.findall(r"\w+", text.partition("=")[0].upper()):
                if word in VARIABLES:
                    raise SettingsError(f"{path} line {line} cannot be read; write it as {word}='value'")
    return variables


def variable_entries(variables: list[Variable]) -> Iterator[Entry]:
    """An empty variable counts as unset."""
    for name, value, place in variables:
        if name in VARIABLES and bare(value):
            yield Entry(VARIABLES[name], value, f"{name}{place}")


def stray_variables(variables: list[Variable]) -> Iterator[Note]:
    """A note on each variable that looks meant for us and is ignored; an error for a clear misspelling.

    Other programs use both prefixes: Kubernetes sets CRAWLER_PORT for any service named crawler.
    """
    present = {variable.name for variable in variables if variable.value}
    accepted = {*VARIABLES, *(key.variable for key in IGNORED)}
    for name, value, place in variables:
        ours = name.startswith("CRAWLER_")
        if not value or name in accepted or not (ours or name.startswith("CONFLUENCE_")):
            continue
        intended = intended_variable(name)
        if ours and intended and intended.startswith("CRAWLER_"):
            raise SettingsError(f"{name}{place} is not a setting; did you mean {intended}?")
        ignored = f"{name}{place} is not a setting and is ignored"
        intended = intended or _variable_without_section(name)
        if intended and intended not in present:
            yield Note(f"{ignored}; did you mean {intended}?", VARIABLES[intended])
        elif ours:
            yield Note(ignored)


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text; save it with the encoding UTF-8") from None
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}; check its path and permissions") from None


def config_entries(path: Path) -> Iterator[Entry]:
    """The YAML file. Every value is read as text, so that the space keys NO and 007 stay what they are."""
    for section, body, place in _pairs(_document(path), path):
        if section not in SECTIONS:
            raise SettingsError(f"{section}{place} is not a section; {_advice_on_key(section)}")
        for name, node, place in _pairs(body, path):
            entries = list(_known_entry(Key(section, name), _value(node, path), place))
            if not _is_empty(node):
                yield from entries


def _document(path: Path) -> "Node | None":
    import yaml  # here, so that a run without the file does not pay for it

    try:
        document: yaml.Node | None = yaml.compose(_read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        # Only the position is passed on: PyYAML's message quotes the line, which may hold the token.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        advice = "use plain spaces, not tabs or no-break spaces, and put odd values in single quotes"
    else:
        return document
    raise SettingsError(f"{path} is not valid YAML{where}; {advice}")


def _pairs(node: "Node | None", path: Path) -> Iterator[tuple[str, "Node", str]]:
    if node is None or _is_empty(node):
        return
    if _shape(node) != "mapping":
        raise _misshapen(node, path)
    seen = set()
    for key, value in node.value:
        name, place = _scalar(key, path), f" ({path} line {key.start_mark.line + 1})"
        # `token:abc: def` is one key to YAML, and a message must not repeat it.
        if ":" in name or "=" in name:
            raise _misshapen(key, path)
        if name in seen:
            raise SettingsError(f"{name}{place} appears twice; keep one")
        seen.add(name)
        yield name, value, place


def _value(node: "Node", path: Path) -> Any:
    if _shape(node) == "sequence":
        return [_scalar(item, path) for item in node.value if item.value or getattr(item, "style", "")]
    if _shape(node) == "mapping":
        return {name: _scalar(value, path) for name, value, _ in _pairs(node, path)}
    return _scalar(node, path)


def _scalar(node: "Node", path: Path) -> str:
    if _shape(node) != "scalar" or node.tag.startswith("!"):
        line = node.start_mark.line + 1
        raise SettingsError(f"{path} line {line} must hold a plain value; indent it less or put it in quotes")
    return str(node.value)


def _shape(node: "Node") -> str:
    return getattr(node, "id", "")


def _is_empty(node: "Node") -> bool:
    return _shape(node) == "scalar" and node.value in (("",) if getattr(node, "style", "") else _YAML_NULLS)


def _misshapen(node: "Node", path: Path) -> SettingsError:
    line = node.start_mark.line + 1
    return SettingsError(f"{path} line {line} must be written as `key: value`, indented under its section")

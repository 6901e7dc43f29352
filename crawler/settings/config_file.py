"""The YAML file. Every value is read as text, so that the space keys NO and 007 stay what they are."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from crawler.errors import SettingsError
from crawler.settings.names import Key, advice_on_key
from crawler.settings.sections import SECTIONS
from crawler.settings.sources import Entry, known_entry, read_text

_NOTHING = ("", "~", "null")


def config_entries(path: Path) -> Iterator[Entry]:
    for section, body, place in _pairs(_document(path), path):
        if section not in SECTIONS:
            raise SettingsError(f"{section}{place} is not a section; {advice_on_key(section)}")
        for name, node, place in _pairs(body, path):
            entries = list(known_entry(Key(section, name), _value(node, path), place))
            if not _is_empty(node):
                yield from entries


def _document(path: Path) -> yaml.Node | None:
    try:
        document: yaml.Node | None = yaml.compose(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        # Only the position is passed on: PyYAML's message quotes the line, which may hold the token.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        advice = "use plain spaces, not tabs or no-break spaces, and put odd values in single quotes"
    else:
        return document
    raise SettingsError(f"{path} is not valid YAML{where}; {advice}")


def _pairs(node: yaml.Node | None, path: Path) -> Iterator[tuple[str, yaml.Node, str]]:
    if node is None or _is_empty(node):
        return
    if not isinstance(node, yaml.MappingNode):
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


def _value(node: yaml.Node, path: Path) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_scalar(item, path) for item in node.value if item.value or getattr(item, "style", "")]
    if isinstance(node, yaml.MappingNode):
        return {name: _scalar(value, path) for name, value, _ in _pairs(node, path)}
    return _scalar(node, path)


def _scalar(node: yaml.Node, path: Path) -> str:
    if not isinstance(node, yaml.ScalarNode) or node.tag.startswith("!"):
        line = node.start_mark.line + 1
        raise SettingsError(f"{path} line {line} must hold a plain value; indent it less or put it in quotes")
    return str(node.value)


def _is_empty(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.value in (("",) if node.style else _NOTHING)


def _misshapen(node: yaml.Node, path: Path) -> SettingsError:
    line = node.start_mark.line + 1
    return SettingsError(f"{path} line {line} must be written as `key: value`, indented under its section")

"""docs/settings.md says what the code does."""

import re
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

from crawler import Settings
from crawler.settings.entries import KEYS, VARIABLES
from crawler.settings.keywords import SectionKeys
from crawler.settings.sections import SECTIONS

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs" / "settings.md").read_text(encoding="utf-8")


def row(key):
    field = SECTIONS[key.section].model_fields[key.name]
    default = "" if field.default in (None, [], {}) else f" `{str(field.default).lower()}`"
    meaning = field.description
    if get_origin(field.annotation) is Literal:
        meaning += ": " + ", ".join(f"`{choice}`" for choice in get_args(field.annotation))
    return f"| `{key.variable}` | `{key}` |{default} | {meaning} |"


def test_the_tables_list_every_setting_and_no_other():
    assert re.findall(r"^\| `C[A-Z]+_.*", REFERENCE, re.MULTILINE) == [row(key) for key in KEYS]


def test_every_setting_has_a_variable_of_its_own():
    assert list(Settings.model_fields) == list(SECTIONS)
    assert len(VARIABLES) == len(KEYS)


def test_type_checkers_know_every_setting_and_no_other():
    typed = {
        name: set(get_args(kind)[0].__annotations__) for name, kind in get_type_hints(SectionKeys).items()
    }
    assert typed == {name: set(section.model_fields) for name, section in SECTIONS.items()}


def test_the_yaml_example_loads():
    Path("c.yaml").write_text(re.search(r"```yaml\n(.*?)```", REFERENCE, re.DOTALL)[1])
    assert Settings.load("c.yaml").confluence.space == ["ENG", "NO", "007"]

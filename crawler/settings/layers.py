"""Stacks the sources for pydantic-settings, and words its errors with the names that the user wrote."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource

from crawler.errors import SettingsError
from crawler.settings.names import Key
from crawler.settings.sections import SECTIONS
from crawler.settings.sources import Entry

_SECRET_FORMS = (("token", "token_file"), ("cookie", "cookie_file"))
_REFERENCE = re.compile(r"\$\{\w+\}(/|$)|\$[A-Z_]+/")
_KINDS = {bool: "true or false", int: "a whole number", float: "a number"}


class Layer(PydanticBaseSettingsSource):
    """One source's entries. `current_state` holds what the sources that outrank it have set."""

    def __init__(self, settings_cls: type[BaseSettings], entries: Iterable[Entry]) -> None:
        super().__init__(settings_cls)
        self.entries = {entry.key: entry for entry in entries}

    def get_field_value(self, field: FieldInfo, field_name: str) -> tuple[Any, str, bool]:
        """One section: its keys that are still open."""
        taken = self.current_state.get(field_name, {})
        # A token and a token file are one setting in two forms: the higher source decides both.
        rivals = {name for forms in _SECRET_FORMS if any(map(taken.get, forms)) for name in forms}
        values = {
            key.name: _literal(entry)
            for key, entry in self.entries.items()
            if key.section == field_name and key.name not in taken and key.name not in rivals
        }
        for forms in _SECRET_FORMS:
            if all(map(values.get, forms)):
                both = " and ".join(self.entries[Key(field_name, name)].origin for name in forms)
                raise SettingsError(f"{both} are both set; keep one")
        return values, field_name, True

    def __call__(self) -> dict[str, Any]:
        fields = self.settings_cls.model_fields
        return {name: self.get_field_value(field, name)[0] for name, field in fields.items()}


def _literal(entry: Entry) -> Any:
    if isinstance(entry.value, str) and _REFERENCE.match(entry.value):
        raise SettingsError(f"{entry.origin} names a variable, and none is expanded; write the value itself")
    return entry.value


def explain(error: ValidationError, layers: Sequence[Layer]) -> str:
    """One line for all bad values. It repeats none of them, as any may be a misplaced secret."""
    faults: dict[str, str] = {}
    for detail in error.errors(include_input=False):
        key = Key(*map(str, detail["loc"][:2]))
        origin = next(layer.entries[key].origin for layer in layers if key in layer.entries)
        faults.setdefault(origin, _demand(key, detail))
    return "; ".join(f"{origin} {demand}" for origin, demand in faults.items())


def _demand(key: Key, detail: ErrorDetails) -> str:
    if detail["type"] == "value_error":
        return str(detail["ctx"]["error"])
    if detail["type"] == "literal_error":
        return "must be " + str(detail["ctx"]["expected"]).replace("'", "")
    field = SECTIONS[key.section].model_fields[key.name]
    if field.annotation not in _KINDS:
        return "must be a list of texts" if isinstance(field.default, list) else "must be one piece of text"
    bounds = [f", {rule.ge} or more" for rule in field.metadata if hasattr(rule, "ge")]
    bounds += [f" above {rule.gt}" for rule in field.metadata if hasattr(rule, "gt")]
    return f"must be {_KINDS[field.annotation]}{''.join(bounds)}"

"""The settings of an export. Arguments outrank the environment, then `.env`, then the YAML file."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self, Unpack

from pydantic import Field, PrivateAttr, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from crawler.addresses import origin
from crawler.errors import SettingsError
from crawler.settings.entries import (
    ESSENTIAL,
    Entry,
    Key,
    Note,
    argument_entries,
    config_entries,
    dotenv_variables,
    environment_variables,
    stray_variables,
    variable_entries,
)
from crawler.settings.keywords import FilePath, SectionKeys
from crawler.settings.sections import (
    CREDENTIALS,
    SECTIONS,
    AttachmentSettings,
    ConfluenceSettings,
    CrawlSettings,
    HookSettings,
    MarkdownSettings,
    OutputSettings,
    RetrySettings,
)
from crawler.settings.values import addresses_in

__all__ = ["Settings", "given_settings"]

_URL = Key("confluence", "url")
_NAME_A_SITE = (_URL, Key("confluence", "space"), Key("crawl", "seeds"))
_SECRET_FORMS = (("token", "token_file"), ("cookie", "cookie_file"))
_REFERENCE = re.compile(r"\$\{\w+\}(/|$)|\$[A-Z_]+/")
_KINDS = {bool: "true or false", int: "a whole number", float: "a number"}

logger = logging.getLogger(__name__)


class Settings(BaseSettings):
    """The environment, with the given sections laid over it key by key. A bad value raises `SettingsError`.

    `Settings(crawl={"concurrency": 4})` reads no file; `Settings.load()` does.
    """

    model_config = SettingsConfigDict(hide_input_in_errors=True, validate_assignment=True)

    confluence: ConfluenceSettings = Field(default_factory=ConfluenceSettings)
    crawl: CrawlSettings = Field(default_factory=CrawlSettings)
    output: OutputSettings = Field(default_factory=OutputSettings)
    attachments: AttachmentSettings = Field(default_factory=AttachmentSettings)
    retry: RetrySettings = Field(default_factory=RetrySettings)
    post_crawl_hook: HookSettings = Field(default_factory=HookSettings)
    markdown: MarkdownSettings = Field(default_factory=MarkdownSettings)

    _notes: tuple[Note, ...] = PrivateAttr(default=())

    def __init__(
        self,
        *,
        _env_file: FilePath | None = None,
        _config_file: FilePath | None = None,
        **sections: Unpack[SectionKeys],
    ) -> None:
        environment = environment_variables()
        dotenv = dotenv_variables(Path(_env_file)) if _env_file else []
        notes = tuple(stray_variables(environment + dotenv))
        ranked = [argument_entries(sections), *map(variable_entries, (environment, dotenv))]
        if _config_file:
            ranked.append(config_entries(Path(_config_file)))
        layers = tuple(_Layer(type(self), entries) for entries in ranked)
        notes += tuple(_drop_credentials_of_other_sites(layers))
        fault = None
        try:
            super().__init__(layers=layers)
        except ValidationError as error:
            fault = _explain(error, layers)
        # Raised out here: as its context, the ValidationError would carry the raw token along.
        if fault:
            raise SettingsError(fault)
        self._notes = notes
        for layer in reversed(layers):
            self.confluence.tie(layer.credentials(), layer.site)
        for note in notes:
            logger.debug("%s", note.text)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """The layers that `__init__` read. Unlike the built-in sources, they know each value's origin."""
        layers: tuple[_Layer, ...] = init_settings()["layers"]
        return layers

    @classmethod
    def load(
        cls,
        config: FilePath | None = None,
        *,
        env_file: FilePath | None = ".env",
        **sections: Unpack[SectionKeys],
    ) -> Self:
        """As the command reads them: also from `env_file`, if it exists, and from the YAML file `config`."""
        return cls(_env_file=env_file, _config_file=config, **sections)

    @property
    def notes(self) -> tuple[str, ...]:
        """One line on each variable that looks meant for this tool and was ignored."""
        return tuple(note.text for note in self._notes)

    @property
    def misnamed(self) -> tuple[str, ...]:
        """The `notes` on variables that stand for a setting which a run silently goes without."""
        return tuple(
            text
            for text, key in self._notes
            if key and key not in ESSENTIAL and key.name not in getattr(self, key.section).model_fields_set
        )


def given_settings(settings: object) -> Settings:
    """What a caller passed as `settings`, if it is that."""
    if not isinstance(settings, Settings):
        raise SettingsError(
            f"settings must be a Settings object, not a {type(settings).__name__}. "
            'Write settings=Settings(crawl={"concurrency": 4}), or Settings(**sections).'
        )
    return settings


class _Layer(PydanticBaseSettingsSource):
    """One source's entries. `current_state` holds what the sources that outrank it have set."""

    def __init__(self, settings_cls: type[BaseSettings], entries: Iterable[Entry]) -> None:
        super().__init__(settings_cls)
        self.entries = {entry.key: entry for entry in entries}

    @property
    def site(self) -> str | None:
        """The origin that it names: by its URL, or else by the URL of a target."""
        return next((site for key in _NAME_A_SITE if (site := self.site_in(key))), None)

    def site_in(self, key: Key) -> str | None:
        urls = addresses_in(self.entries[key].value, bare_host=key == _URL) if key in self.entries else []
        return next(filter(None, map(origin, urls)), None)

    def credentials(self) -> list[str]:
        return [name for name in CREDENTIALS if Key("confluence", name) in self.entries]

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


def _drop_credentials_of_other_sites(layers: Sequence[_Layer]) -> Iterator[Note]:
    """A source that names another site than the run's gives no credentials, so a lower one may."""
    chosen = next((layer.site_in(_URL) for layer in layers if _URL in layer.entries), None)
    for layer in layers:
        if chosen and layer.site not in (None, chosen):
            for name in layer.credentials():
                entry = layer.entries.pop(Key("confluence", name))
                yield Note(f"{entry.origin} was given with {layer.site}, and is not sent to {chosen}")


def _literal(entry: Entry) -> Any:
    if isinstance(entry.value, str) and _REFERENCE.match(entry.value):
        raise SettingsError(f"{entry.origin} names a variable, and none is expanded; write the value itself")
    return entry.value


def _explain(error: ValidationError, layers: Sequence[_Layer]) -> str:
    """One line for all bad values. It repeats none of them, as any may be a misplaced secret."""
    faults: dict[str, str] = {}
    for detail in error.errors(include_input=False):
        key = Key(*map(str, detail["loc"][:2]))
        written = next(layer.entries[key].origin for layer in layers if key in layer.entries)
        faults.setdefault(written, _demand(key, detail))
    return "; ".join(f"{written} {demand}" for written, demand in faults.items())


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

"""The types of the settings. Each takes a value as people type it, and no error repeats the value."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, SecretStr

_QUOTED = re.compile(r"""(["'])((?:(?!\1).)*)\1|[“‘]([^”’]*)[”’]""")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_NEW_ITEM = re.compile(r"""\s.*|["']?(https?://.*|~.+|[\w-]*)["']?\s*""", re.IGNORECASE)
_HEADER_NAME = re.compile(r"[A-Za-z][\w.-]*", re.ASCII)
_NEXT_HEADER = re.compile(rf"[;,\n]\s*(?={_HEADER_NAME.pattern}:(?!//))")
_MACRO_NAME = re.compile(r"[\w.:/@+-]+")


def bare(text: str) -> str:
    """Without the spaces and quotes that `docker --env-file` and Windows' `set` leave on a value."""
    text = text.strip()
    quoted = _QUOTED.fullmatch(text)
    return (quoted[2] or quoted[3] or "").strip() if quoted else text


def split_list(text: str) -> list[str]:
    """Split at commas and line ends. A URL keeps a comma unless a space, key, id or other URL follows it."""
    items: list[str] = []
    for line in bare(text).splitlines():
        for index, piece in enumerate(line.split(",")):
            if index and "://" in items[-1] and not _NEW_ITEM.fullmatch(piece):
                items[-1] += f",{piece}"
            else:
                items.append(piece)
    return [item for item in map(bare, items) if item]


def _text(value: Any) -> Any:
    if type(value) is int:
        return str(value)
    if not isinstance(value, str):
        return value
    text = bare(value)
    if _CONTROL.search(text):
        raise ValueError("must be one line with no control character (put a backslash in single quotes)")
    return text


def _secret(value: Any) -> Any:
    return _text(value.get_secret_value() if isinstance(value, SecretStr) else value)


def _path(value: Any) -> Any:
    text = _text(value)
    if text == "":
        raise ValueError("must be a path, not empty")
    return os.path.expanduser(text) if isinstance(text, str) else text


def _lower_case(value: Any) -> Any:
    return bare(value).lower() if isinstance(value, str) else value


def _json(text: str, example: str) -> Any:
    try:
        return json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        raise ValueError(f"starts like JSON but is not; write it as {example}") from None


def _list(value: Any) -> Any:
    value = str(value) if type(value) is int else value
    if not isinstance(value, str):
        return value
    return _json(value, 'a,b or ["a", "b"]') if value.lstrip().startswith("[") else split_list(value)


def _base_urls(value: Any) -> Any:
    """A base URL holds no comma, so every comma starts another."""
    return _list(value.replace(",", ", ") if isinstance(value, str) else value)


def _arguments(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        return _json(value, '["program", "argument"]')
    try:
        return shlex.split(value)
    except ValueError:
        raise ValueError('has an open quote; write it as ["program", "argument"]') from None


def _headers(value: Any) -> Any:
    example = "Name: value; Other-Name: value"
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = _json(value, f'{example} or {{"Name": "value"}}')
    elif isinstance(value, str):
        value = _NEXT_HEADER.split(bare(value))
    if isinstance(value, list) and all(":" in str(line) and isinstance(line, str) for line in value):
        value = {name.strip(): text for name, text in (line.split(":", 1) for line in value)}
    if not isinstance(value, Mapping) or not all(_HEADER_NAME.fullmatch(str(name)) for name in value):
        raise ValueError(f"must be written as {example}")
    return value


def _macro_rules(value: Any) -> Any:
    example = "team-tip=tip,banner=drop,wrapper=body"
    if isinstance(value, str):
        value = _json(value, example) if value.lstrip().startswith(("{", "[")) else split_list(value)
    if isinstance(value, Mapping):
        value = [f"{name}={rule}" if isinstance(rule, str) else name for name, rule in value.items()]
    rules: dict[str, str] = {}
    for item in value if isinstance(value, list | tuple) else [value]:
        name, _, rule = (bare(part).lower() for part in str(item).partition("="))
        if not (_MACRO_NAME.fullmatch(name) and _MACRO_NAME.fullmatch(rule)):
            raise ValueError(f"must be written as {example}")
        if rules.setdefault(name, rule) != rule:
            raise ValueError("gives one macro two rules; keep one")
    return rules


def _url(text: str) -> str:
    url = text if "://" in text else f"https://{text}"
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[\s<>{}\\]|^https?:$", parts.netloc):
        raise ValueError("must be a web address such as https://example.atlassian.net")
    if "@" in parts.netloc:
        raise ValueError("must hold no user name or password; set CONFLUENCE_USERNAME and CONFLUENCE_TOKEN")
    return url


def addresses_in(value: Any, *, bare_host: bool) -> list[str]:
    """What may be URLs in an unchecked value. `bare_host` is for one URL, which need have no scheme."""
    try:
        texts = [_url(bare(str(value or "")))] if bare_host else _list(value)
    except ValueError:
        return []
    return [bare(str(text)) for text in texts] if isinstance(texts, list | tuple) else []


def _base_url(text: str) -> str:
    if re.search(r"[\s;]", text):
        raise ValueError("must have commas between its addresses")
    return _url(text)


def _space_pattern(text: str) -> str:
    """One that could match nothing would let its spaces into the export without a word."""
    if re.search(r"[\s;/]", text):
        raise ValueError("must list space keys with commas, such as ~*,TMP; for a blank in a key, write ?")
    return text


def _cloud_id(text: str) -> str:
    if not re.fullmatch(r"[\w-]+", text):
        raise ValueError("must be the cloudId that your site shows at /_edge/tenant_info")
    return text


def _file_type(text: str) -> str:
    kind = text.lower().removeprefix("*.")
    if not re.fullmatch(r"[\w.+-]+(/([\w.+-]+|\*))?", kind):
        raise ValueError("must list extensions or media types, such as mp4,video/*")
    return kind


Text = Annotated[str, BeforeValidator(_text)]
Secret = Annotated[SecretStr, BeforeValidator(_secret)]
LocalPath = Annotated[Path, BeforeValidator(_path)]
Url = Annotated[Text, AfterValidator(_url)]
UrlOrNone = Annotated[Url | None, BeforeValidator(lambda text: None if _lower_case(text) == "none" else text)]
CloudId = Annotated[Text, AfterValidator(_cloud_id)]
Texts = Annotated[list[Text], BeforeValidator(_list)]
Urls = Annotated[list[Annotated[Text, AfterValidator(_base_url)]], BeforeValidator(_base_urls)]
SpacePatterns = Annotated[list[Annotated[Text, AfterValidator(_space_pattern)]], BeforeValidator(_list)]
Labels = Annotated[list[Annotated[Text, AfterValidator(str.lower)]], BeforeValidator(_list)]
FileTypes = Annotated[list[Annotated[Text, AfterValidator(_file_type)]], BeforeValidator(_list)]
Arguments = Annotated[list[str], BeforeValidator(_arguments)]
Headers = Annotated[dict[str, Secret], BeforeValidator(_headers)]
MacroRules = Annotated[dict[str, str], BeforeValidator(_macro_rules)]

ANY_CASE = BeforeValidator(_lower_case)
Switch = Annotated[bool, ANY_CASE]
Whole = Annotated[int, ANY_CASE]
Number = Annotated[float, ANY_CASE]

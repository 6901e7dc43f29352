"""File names that are legal on Windows, macOS and Linux."""

import posixpath
import re
import unicodedata
from collections.abc import Container

from anyascii import anyascii

MAX_NAME_BYTES = 160
AS_TEXT = " (text).txt"
"""Ends the name of an attachment that a site must not run. No other saved name has a space."""
_MAX_EXTENSION_BYTES = 16
_DASHES = dict.fromkeys("\u2012\u2013\u2014\u2015", "-")
_SLUG_RULES = str.maketrans({"&": "and", "@": "at", '"': "", "'": "", "\u2019": "", **_DASHES})
_ILLEGAL = re.compile(r'[ /\\<>:"|?*]')
# Controls, and the marks that make a name display in another order than it is stored.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Normalising splits a vowel of Thai and of Lao in two, and lower case gives Turkish İ a second dot.
_SPLIT_LETTERS = {"\u0e4d\u0e32": "\u0e33", "\u0ecd\u0eb2": "\u0eb3", "i\u0307": "i"}
_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def fold(name: str) -> str:
    """Equal for names that some file system takes for the same."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFD", name).upper().casefold())


def visible(text: str) -> str:
    return _INVISIBLE.sub("", text)


def slug(title: str, max_length: int) -> str:
    text = title.translate(_SLUG_RULES)
    if not text.isascii():
        # anyascii would spell an emoji out by name.
        text = anyascii("".join(char for char in text if unicodedata.category(char) != "So"))
    text = re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-_")
    return text[:max_length].rstrip("-_") or "page"


def native_slug(title: str, max_length: int) -> str:
    """As `slug`, but letters keep their script and a long title ends at a word."""
    text = "".join(char for char in title.translate(_SLUG_RULES) if not _is_decoration(char))
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).lower())
    for split, letter in _SPLIT_LETTERS.items():
        text = text.replace(split, letter)
    text = "".join(char if char == "_" or unicodedata.category(char)[0] in "LMN" else " " for char in text)
    whole = "-".join(text.split()).strip("-_")
    # Windows counts a name in UTF-16 units, Linux in bytes.
    cut = whole.encode("utf-16-le")[: 2 * max_length].decode("utf-16-le", errors="ignore")
    cut = cut.encode()[:MAX_NAME_BYTES].decode(errors="ignore")
    if cut != whole and whole[len(cut)] != "-" and "-" in cut[len(cut) // 2 :]:
        cut = cut.rpartition("-")[0]
    return cut.rstrip("-_") or "page"


def _is_decoration(char: str) -> bool:
    """An emoji or another sign, with the marks that style it and those that show nothing."""
    return unicodedata.category(char) in ("So", "Cf", "Me") or "\ufe00" <= char <= "\ufe0f"


def is_device_name(name: str) -> bool:
    return bool(_DEVICE.fullmatch(name))


def attachment_name(page_id: str, attachment_id: str, original: str, taken: Container[str]) -> str:
    """`{page-id}_{name}`, with the attachment's id added if the folded name is in `taken`."""
    cleaned = _ILLEGAL.sub("_", visible(original)).strip(".") or "attachment"
    stem, extension = posixpath.splitext(cleaned)
    if len(extension.encode()) > _MAX_EXTENSION_BYTES:
        stem, extension = cleaned, ""
    suffix = ""
    while True:
        room = MAX_NAME_BYTES - len(f"{page_id}_{suffix}{extension}".encode())
        shortened = stem.encode()[: max(room, 0)].decode(errors="ignore")
        name = f"{page_id}_{shortened}{suffix}{extension}".rstrip(".")
        if fold(name) not in taken:
            return name
        suffix += f"_{attachment_id}"

"""The dates that an HTML export prints, in the language and the format of its site."""

import re
from collections import defaultdict
from datetime import datetime
from functools import cache

from babel.dates import get_month_names

# Those that Confluence is translated into.
_LANGUAGES = "cs da de en es et fi fr hu is it ja ko nb nl pl pt ro ru sk sv th tr uk vi zh"
_DAY, _YEAR, _NUMBER = r"(?P<day>\d\d?)", r"(?P<year>\d{4})", r"(?P<month>\d\d?)"
_WORD = r"(?P<month>十?[一二三四五六七八九十]月|[^\W\d_\u2e80-\ud7ff]++)\.?"
_TIME = r"(?:\D{1,6}?(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d)?\s?(?P<half>[ap]m\b)?)?"
_FORMATS = [
    re.compile(rf"(?<!\d){day}(?!\d){_TIME}", re.IGNORECASE)
    for day in (
        rf"{_YEAR}\s?[-/.年년]\s?{_NUMBER}\s?[-/.月월]\s?{_DAY}",
        rf"{_DAY}[-.] ?{_NUMBER}[-.] ?{_YEAR}",
        rf"{_DAY}(?P<either_order>/){_NUMBER}/{_YEAR}",
        rf"{_DAY}\.?[-/ ](?:de )?{_WORD},?[-/ ](?:de )?{_YEAR}",
        rf"{_WORD} {_DAY},? {_YEAR}",
        rf"{_NUMBER}[月월]? {_DAY}, {_YEAR}",
        rf"{_YEAR}\.?[- ]{_WORD}[- ]{_DAY}",
    )
]
_ROMAN = "i ii iii iv v vi vii viii ix x xi xii"
_LONGEST_LINE = 500


def split_at_date(line: str) -> tuple[str, str, str]:
    """The words before the date, the date as a stamp, and the words after. All before, if there is none."""
    for pattern in _FORMATS:
        for match in pattern.finditer(line[-_LONGEST_LINE:]):
            if stamp := _stamp(match.groupdict("")):
                before, _, after = line.rpartition(match[0])
                return before, stamp, after
    return line, "", ""


def _stamp(parts: dict[str, str]) -> str:
    name, day = parts["month"].casefold(), int(parts["day"])
    month = int(name) if name.isdecimal() else _months("en").get(name) or _months(_LANGUAGES).get(name, 0)
    if parts.get("either_order"):
        if day != month and max(day, month) <= 12:
            return ""
        day, month = max(day, month), min(day, month)
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    try:
        return str(datetime(int(parts["year"]), month, day, hour, int(parts["minute"] or 0)))
    except ValueError:
        return ""


@cache
def _months(languages: str) -> dict[str, int]:
    """By each name and abbreviation that stands for one month only. Java writes Czech ones as numerals."""
    found: defaultdict[str, set[int]] = defaultdict(set)
    for language in languages.split():
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                for number, name in get_month_names(width, context, language).items():
                    name = name.casefold().rstrip(".")
                    for length in {len(name), *range(3, len(name))}:
                        found[name[:length]].add(number)
    months = {name: numbers.pop() for name, numbers in found.items() if len(numbers) == 1}
    return months | {numeral: number for number, numeral in enumerate(_ROMAN.split(), 1)} | {"mrz": 3}

"""What an export says of itself, and the time zone of its stamps."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from crawler.sources.archive.container import Container

_NAME = "exportDescriptor.properties"
_MAX_CHARACTERS = 1024 * 1024

_PROPERTY = re.compile(r"^(\w+)[ \t]*=[ \t]*(.*?)[ \t\r]*$", re.MULTILINE)
_COMMENT = re.compile(r"^#\w{3} (\w{3}) (\d\d?) (\d\d):(\d\d):(\d\d) (\S+) (\d{4})\s*$", re.MULTILINE)
_OFFSET = re.compile(r"GMT([+-])([01]\d):([0-5]\d)")
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
# Abbreviations that stand for several zones, such as CST and IST, are left out.
_ZONES = {
    abbreviation: zone
    for abbreviations, zone in {
        "CET CEST": "Europe/Berlin",
        "EET EEST": "Europe/Athens",
        "WET WEST BST": "Europe/London",
        "MSK": "Europe/Moscow",
        "EDT": "America/New_York",
        "CDT": "America/Chicago",
        "MDT": "America/Denver",
        "PST PDT": "America/Los_Angeles",
        "JST": "Asia/Tokyo",
        "KST": "Asia/Seoul",
        "HKT": "Asia/Hong_Kong",
        "SGT": "Asia/Singapore",
        "AEST AEDT": "Australia/Sydney",
        "NZST NZDT": "Pacific/Auckland",
    }.items()
    for abbreviation in abbreviations.split()
}


@dataclass(frozen=True)
class Descriptor:
    export_type: str = ""
    """`space` or `all`; empty if the export does not say."""
    space_key: str = ""
    cloud: bool = False
    written: str = ""
    """When, as a stamp."""
    zone: tzinfo = UTC
    is_rendered: bool = False
    """It holds the pages as their readers saw them, with no versions, labels or restrictions."""
    site: str = ""
    aliases: tuple[str, ...] = ()
    """Base URLs under which its pages link to each other."""
    unread: tuple[str, ...] = ()
    """The files that it lists or holds, and that gave no page."""

    def utc(self, stamp: str | None) -> str:
        """A stamp such as `2025-10-14 22:06:31.641` as the model writes times."""
        try:
            time = datetime.fromisoformat(stamp or "")
            offset = time.utcoffset() if time.tzinfo else self.zone.utcoffset(time)
            return f"{(time - offset if offset else time).isoformat()[:19]}Z"
        except (ValueError, OverflowError):
            return ""


def read_descriptor(container: Container) -> Descriptor:
    """From the file that the XML and CSV forms have for it."""
    if (member := container.top_files.get(_NAME)) is None:
        return Descriptor()
    container.expect([member])
    with container.text(member) as stream:
        text = stream.read(_MAX_CHARACTERS)
    properties = {name: value.replace("\\", "") for name, value in _PROPERTY.findall(text)}
    written, zone = _written(text, properties.get("timezoneId", ""))
    return Descriptor(
        export_type=properties.get("exportType", ""),
        space_key=properties.get("spaceKey", ""),
        cloud=properties.get("source") == "cloud",
        written=written,
        zone=zone,
    )


def _written(text: str, named_zone: str) -> tuple[str, tzinfo]:
    """Java opens the file with the server's time, and its zone is the only clue to that of the stamps."""
    if comment := _COMMENT.search(text):
        month, day, hour, minute, second, abbreviation, year = comment.groups()
        with suppress(ValueError):
            date = datetime(int(year), _MONTHS.index(month) // 3 + 1, int(day))
            time = date.replace(hour=int(hour), minute=int(minute), second=int(second))
            return str(time), _zone(abbreviation, time, named_zone)
    return "", UTC


def _zone(abbreviation: str, time: datetime, named_zone: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(abbreviation):
        sign, hours, minutes = offset.groups()
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    # `timezoneId` is a setting for display. It counts only where it agrees with the server's clock.
    for name in (named_zone, _ZONES.get(abbreviation, "")):
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            zone = ZoneInfo(name)
            if name != named_zone or zone.tzname(time) == abbreviation:
                return zone
    return UTC

"""The character that an emoji or an emoticon shows."""

import re

# Atlassian's own emoji have no code point: these are the nearest, by short name and by emoticon name.
_NAMES = {
    "🙂": "smile slight_smile",
    "🙁": "sad",
    "😛": "cheeky",
    "😃": "laugh",
    "😉": "wink",
    "👍": "thumbs-up thumbsup",
    "👎": "thumbs-down thumbsdown",
    "ℹ️": "information info",
    "✅": "tick check_mark",
    "❌": "cross cross_mark",
    "⚠️": "warning",
    "➕": "plus",
    "➖": "minus",
    "❓": "question question_mark",
    "💡": "light-on light_bulb_on",
    "🔌": "light-off light_bulb_off",
    "⭐": "yellow-star yellow_star",
    "🔴": "red-star red_star",
    "🟢": "green-star green_star",
    "🔵": "blue-star blue_star",
    "❤️": "heart",
    "💔": "broken-heart broken_heart",
    "🚩": "flag flag_on",
    "🏳️": "flag_off",
}
_BY_NAME = {name: character for character, names in _NAMES.items() for name in names.split()}
_CODE_POINTS = re.compile(r"(?:(?:1f[0-9a-f]{3}|[0-9a-ce-f][0-9a-f]{3})(?:-|$))+")


def emoji_text(fallback: str, emoji_id: str, short_name: str) -> str:
    """The emoji itself or, for one that a site uploaded, its `:short_name:`."""
    if fallback and not fallback.startswith(":"):
        return fallback
    if _CODE_POINTS.fullmatch(emoji_id):
        return "".join(chr(int(point, 16)) for point in emoji_id.split("-") if point)
    name = (short_name or fallback).strip(":")
    return _BY_NAME.get(name, f":{name}:") if name else ""

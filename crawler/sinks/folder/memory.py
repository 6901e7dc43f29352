"""The settings of a folder whose manifest has none, since it is lost or is an earlier release's."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from crawler.errors import SettingsError
from crawler.settings import Settings
from crawler.sinks.folder.disk import Disk, explained
from crawler.sinks.folder.profiles import GIT_ATTRIBUTES
from crawler.state.records import EXCLUDE_RESTRICTED, LOST_TARGETS, Remembered
from crawler.state.snapshot import Snapshot, shown_settings

_COPY = "settings.json"
_LARGEST_FOR_GITHUB = 100 * 2**20


def keep_copy(disk: Disk, remembered: Remembered) -> None:
    """Blocking. For the day when the manifest is damaged."""
    with explained(disk.root):
        disk.write_state_file(_COPY, [msgspec.json.encode(remembered)])


def recovered(disk: Disk, *, rebuild: bool) -> Remembered:
    """Blocking. For a folder with no manifest, which may well be new."""
    with explained(disk.root):
        names = [path.name for path in disk.root.iterdir()] if disk.root.is_dir() else []
    if all(name.startswith(".") for name in names):
        return {}
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(disk.state_file(_COPY).read_bytes(), type=Remembered)
    was_export = rebuild
    with suppress(OSError):
        was_export |= (disk.root / ".gitattributes").read_bytes() == GIT_ATTRIBUTES
    return {LOST_TARGETS: {EXCLUDE_RESTRICTED: True}} if was_export else {}


def of_older_folder(
    disk: Disk, snapshots: Iterable[Snapshot], settings: Settings, *, publishes: bool
) -> Remembered:
    """Blocking. What its pages show. Where a default has changed and either answer could harm, it asks."""
    restricted, large = list[str](), list[str]()

    def look_at(snapshot: Snapshot) -> Snapshot:
        for page in snapshot.pages.values():
            restricted.extend([page.title] if page.restriction else [])
            skipped = (file for file in page.files if not file.path)
            large.extend(f.name for f in skipped if max(f.size, f.exceeds + 1) > _LARGEST_FOR_GITHUB)
        return snapshot

    remembered, files = shown_settings(map(look_at, snapshots)), settings.attachments
    questions = []
    if publishes and restricted and "exclude_restricted" not in settings.crawl.model_fields_set:
        questions.append(
            f"It is made to be published, and {len(restricted):,} of its pages are restricted, such as "
            f'"{restricted[0]}": set {EXCLUDE_RESTRICTED} to true to remove them, or to false to keep them.'
        )
    in_git = any((place / ".git").exists() for place in (disk.root, *disk.root.resolve().parents))
    if large and in_git and files.download and "max_size_mb" not in files.model_fields_set:
        questions.append(
            f"It lies in Git and has skipped {large[0]}, which GitHub would refuse for its size: set "
            "CRAWLER_ATTACHMENTS_MAX_SIZE_MB to 100 to go on skipping such files, or to 0 to save them."
        )
    if questions:
        raise SettingsError(
            f"An earlier release wrote {disk.root}. {' '.join(questions)} The folder will remember that."
        )
    # The answers hold for the targets that this run does not name, too.
    answers = {
        EXCLUDE_RESTRICTED: settings.crawl.exclude_restricted if publishes and restricted else None,
        "CRAWLER_ATTACHMENTS_MAX_SIZE_MB": files.max_size_mb if large and files.max_size_mb else None,
    }
    given = {name: value for name, value in answers.items() if value is not None}
    return {key: values | given for key, values in remembered.items()}

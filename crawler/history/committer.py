"""One run's commits, in their order: the exporter's rewrites, the versions, and the rest. All of it blocks.

The rewrites come first, so that a version's commit holds only what its author changed, and `git blame` is
told to skip them. The export goes through Git's index, which honours ignore rules and filters such as LFS.
"""

import os
import posixpath
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from functools import cache, cached_property, partial
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote

from anyio.from_thread import check_cancelled

from crawler.history.git import Blob, Difference, Git, Repository, Session, difference, find_repository
from crawler.history.log import MOVE, REWRITE, Log, ReadyVersion, of_the_rest, of_version, read_log
from crawler.history.manifests import ReadFile, exported_files, what_happened
from crawler.history.page_file import PageFile, is_plainly_similar, relinked, split_files
from crawler.history.store import VersionStore
from crawler.result import Problem
from crawler.sinks.folder.disk import Disk, sha256
from crawler.sinks.folder.edits import keep_staged
from crawler.sinks.folder.manifest import MANIFEST

SKIPPED_BY_BLAME = ".git-blame-ignore-revs"
_HEADING = "# The exporter's rewrites, which git blame skips.\n"
_BLAME_SETTING = "blame.ignorerevsfile"
_MADE_SETTING = "confluence-crawler.made"
_NO_GLOBAL_IGNORES = ("-c", f"core.excludesFile={os.devnull}")


def open_repository(folder: Path, earlier: tuple[Repository, Log] | None = None) -> tuple[Repository, Log]:
    """The folder's repository, made if there is none, and its log. `earlier` saves reading that again."""
    if (repository := find_repository(folder)) is None:
        git = Git(folder)
        git.text("init", "--quiet")
        git.text("config", _MADE_SETTING, "true")
        repository = Repository(git, git.text("symbolic-ref", "HEAD"))
    log = earlier[1] if earlier and earlier[0].tip == repository.tip else read_log(repository)
    log.is_users |= not repository.tip and _MADE_SETTING not in repository.settings
    if not log.is_users:
        # What someone ignores in their programs, such as build/ or *.zip, says nothing about a backup.
        repository.git.options += _NO_GLOBAL_IGNORES
    return repository, log


def ignored(repository: Repository, paths: Collection[str]) -> set[str]:
    if not paths:
        return set()
    within = f":(literal){posixpath.commonpath(map(posixpath.dirname, paths)) or '.'}"
    listed = repository.git.records("ls-files", "-z", "--others", "--ignored", "--exclude-standard", within)
    return set(map(os.fsdecode, listed)).intersection(paths)


class Committer:
    def __init__(self, repository: Repository, log: Log, edited_ids: Set[str]) -> None:
        """Stages the export. `edited_ids` are the pages whose versions are to come."""
        self.warnings: list[Problem] = []
        self._repository = repository
        self._folder = repository.git.folder
        self._log = log
        self._is_first = not repository.tip
        self._paths: dict[str, str] = {}
        """Of the pages' files, by id."""
        self._left_behind: dict[str, str] = {}
        self._ours: set[str] = set()
        """The paths to commit: the export's files, and those that were and are gone."""
        self._ignored: list[str] = []
        self._with_own_list: set[str] = set()
        """The pages whose list of attachments is their author's, as the version before has it too."""
        self._staged = self._stage()
        self._edited_ids = self._paths.keys() & edited_ids

    def _stage(self) -> dict[str, Difference]:
        repository = self._repository
        self._list_rewrites()
        # On macOS, Git composes the names that it reads from the disk.
        wanted = {_composed(path): page_id for path, _, page_id in exported_files(self._from_disk)}
        wanted[SKIPPED_BY_BLAME] = ""
        found: set[str] = set()
        gone: set[str] = set()
        for line in repository.git.records("ls-files", "-zt", "-cod", "--exclude-standard"):
            (gone if line.startswith(b"R") else found).add(os.fsdecode(line[2:]))
        present = {path for path in found if _composed(path) in wanted}
        for path in sorted(present - gone):
            if page_id := wanted[_composed(path)]:
                self._note_path(page_id, path)
        left_out = wanted.keys() - map(_composed, present) - {SKIPPED_BY_BLAME}
        self._ignored = sorted(path for path in left_out if os.path.lexists(self._folder / path))
        earlier = repository.staged() if repository.tip or self._log.is_users else {}
        gone |= {path for path, (_, new) in earlier.items() if not new and path not in found}
        with repository.session() as session:
            # The index can be ahead of the branch, after a run that was interrupted.
            in_index = _hashes(partial(_stored, session, ":0")) if earlier or gone else {}
            retired = self._retired(session, gone, in_index) if gone else set()
            self._ours = present | retired
            for path in sorted(earlier.keys() & self._ours):
                if earlier[path].new and in_index.get(path) != "" and path != SKIPPED_BY_BLAME:
                    self._keep_if_edited(path, _stored(session, ":0", path) or b"", in_index.get(path))
        repository.update_index(retired, "--force-remove")
        repository.update_index(present, "--add", "--remove", "--replace")
        return repository.staged()

    def _note_path(self, page_id: str, path: str) -> None:
        """A page that has moved to another space lies in both until the first is synced. The later counts."""
        if (other := self._paths.get(page_id)) is not None:
            self._left_behind[page_id], path = sorted((other, path), key=self._age)
        self._paths[page_id] = path

    def _age(self, path: str) -> tuple[int, float]:
        file = PageFile.read(self._from_disk(path) or b"")
        return file.version if file else 0, (self._folder / path).stat().st_mtime

    def _retired(self, session: Session, gone: Set[str], in_index: Mapping[str, str]) -> set[str]:
        """The files that are gone and were the export's. One that the user deleted is theirs to commit."""
        read = partial(_stored, session, self._repository.branch)
        retired = {path for path, _, _ in exported_files(read) if path in gone} | (in_index.keys() & gone)
        for path in gone - retired:
            # A page that an interrupted run committed is in no manifest.
            file = PageFile.read(read(path) or b"") if path.endswith(".md") else None
            if file and (file.page_id in self._log.last or file.page_id in self._paths):
                retired.add(path)
        return retired

    def _keep_if_edited(self, path: str, staged: bytes, exported_hash: str | None) -> None:
        """Staging the export would lose a change that only the index has."""
        if sha256(staged) == exported_hash or staged == self._from_disk(path):
            return
        if message := keep_staged(Disk(self._folder), path, staged):
            self.warnings.append(Problem("folder", message))

    def rewrite(self) -> None:
        """Commit what has changed in pages that nobody edited, and in the others before their edits."""
        changes: dict[str, Blob | None] = {}
        moves: dict[str, Blob | None] = {}
        with self._repository.session() as session:
            places = self._places(session)
            for page_id in sorted(places.keys() | self._edited_ids):
                check_cancelled()
                path, (old_path, blob) = self._paths[page_id], places.get(page_id, ("", None))
                old = _page(session, blob, old_path) if blob else None
                new = self._rewritten(session, page_id, old)
                if blob and (old_path != path or not new):
                    # Git follows a file that moves only while it stays similar.
                    if old and new and not is_plainly_similar(old.content, new.content):
                        moves |= {old_path: None, path: session.store(old.content, path)}
                    else:
                        changes.setdefault(old_path, None)
                if new and (new != old or (old_path != path and path not in moves)):
                    changes[path] = session.store(new.content, path)
            if moves:
                session.commit(MOVE, moves)
            if changes:
                session.commit(REWRITE, changes)
        if changes:
            self._log.rewrites.insert(0, self._repository.git.text("rev-parse", self._repository.branch))
        if changes or moves:
            self._staged = self._repository.staged()

    def _places(self, session: Session) -> dict[str, tuple[str, Blob]]:
        """Where the branch has the pages that are edited or differ, by the ids in their front matter."""
        places = {
            page_id: (path, Blob(f":0:./{path}"))
            for page_id in self._edited_ids
            if (path := self._paths[page_id]) not in self._staged
        }
        for page_id, path in self._left_behind.items():
            if path not in self._staged and self._paths[page_id] in self._staged:
                places[page_id] = path, Blob(f":0:./{path}")
        for path, (blob, _) in self._staged.items():
            file = blob and path.endswith(".md") and path in self._ours and _page(session, blob, path)
            if blob and file and file.page_id in self._paths:
                own_path = self._paths[file.page_id]
                if path == own_path or (file.page_id not in places and own_path in self._staged):
                    places[file.page_id] = path, blob
        # Git does not see a move from a path that another page takes in the same commit.
        taken = {path: page_id for page_id, path in self._paths.items() if path in self._staged}
        steps: dict[str, Blob | None] = {}
        for page_id, (path, blob) in places.items():
            if taken.get(path, page_id) != page_id:
                places[page_id] = aside, _ = f"{path.removesuffix('.md')}.{page_id}.md", blob
                steps |= {path: None, aside: blob}
        if steps:
            session.commit(MOVE, steps)
        return places

    def _rewritten(self, session: Session, page_id: str, old: PageFile | None) -> PageFile | None:
        """None takes the page out, so that its whole history can follow."""
        exported, last = self._exported(page_id), self._log.last.get(page_id)
        if page_id not in self._edited_ids:
            # A newer version whose commit must wait is no rewrite.
            return old._replace(body=exported.body) if old and old.version >= exported.version else old
        if last is None:
            return None
        # The page may have been removed since its last version, or committed without its history.
        if (old is None or old.version > last.number) and (blob := self._last_blobs.get(last.commit_id)):
            then = _page(session, blob, self._paths[page_id])
            old = old._replace(head=then.head, body=then.body) if old and then else then
        has_moved = cache(partial(self._has_moved, page_id))
        return old and old._replace(body=relinked(old.body, exported.body, has_moved))

    @cached_property
    def _last_blobs(self) -> dict[str, Blob]:
        """What the last version of each edited page wrote, by the id of its commit."""
        last = self._log.last
        given = (f"{last[key].commit_id}\n".encode() for key in self._edited_ids & last.keys())
        arguments = ("diff-tree", "--stdin", "--root", "-r", "-z", "--no-renames", "--diff-filter=AM")
        blobs, commit_id = {}, ""
        for record in (records := self._repository.git.records(*arguments, given=given)):
            if not record.startswith(b":"):
                commit_id = record.decode()
            elif next(records) and (blob := difference(record).new):
                blobs[commit_id] = blob
        return blobs

    def _has_moved(self, page_id: str, href: str) -> bool:
        """Whether the export would no longer write this address in this page."""
        if ":" in href:
            return any(number in self._paths for number in re.findall(r"[0-9]+", href))
        if href.startswith("/"):  # from the top, and to a page without its ending
            return not any(os.path.lexists(f"{self._folder}{path}") for path in (unquote(href), f"{href}.md"))
        directory = self._folder / posixpath.dirname(self._paths[page_id])
        path = unquote(href) or "."
        target = os.path.normpath(directory / path)
        return not os.path.lexists(target) or Path(os.path.relpath(target, directory)) != Path(path)

    def commit_versions(self, versions: Sequence[ReadyVersion], store: VersionStore) -> int:
        """How many it committed. Once this returns, they survive an interruption."""
        versions = [ready for ready in versions if ready.page_id in self._paths]
        with self._repository.session() as session:
            blobs = {}
            # Page by page, so that Git stores each version as a difference from the one before.
            for page_id, of_page in groupby(sorted(versions, key=_page_id), _page_id):
                path = self._paths[page_id]
                start = self._committed(session, page_id)
                for ready in of_page:
                    check_cancelled()
                    version, author = ready.version, ready.author
                    file = self._with_text(start, store.text(page_id, version.number))
                    content = file.at(version, author.name if author else version.author_id).content
                    blobs[page_id, version.number] = {path: session.store(content, path)}
            for ready in versions:
                check_cancelled()
                session.commit(of_version(ready), blobs[ready.page_id, ready.version.number])
        return len(versions)

    def _committed(self, session: Session, page_id: str) -> PageFile:
        """As the rewrites left it."""
        if (path := self._paths[page_id]) not in self._staged:
            return self._exported(page_id)
        blob = self._staged[path].old
        file = _page(session, blob, path) if blob else None
        return file if file and file.page_id == page_id else PageFile(page_id)

    def _with_text(self, file: PageFile, old_text: bytes | None) -> PageFile:
        if old_text is None:
            exported = self._exported(file.page_id)
            body, files = exported.body, exported.files if file.page_id in self._with_own_list else b""
        else:
            body, files = split_files(old_text)
            (self._with_own_list.add if files else self._with_own_list.discard)(file.page_id)
        return file._replace(body=body, files=files or file.files)

    def finish(self, unread: Collection[tuple[str, int]], *, after_versions: bool) -> None:
        """Commit all else. `unread` are the versions that the site could not give, by page id and number."""
        repository = self._repository
        if has_grown := self._list_rewrites():
            repository.update_index(self._ours & {SKIPPED_BY_BLAME}, "--add")
        staged = repository.staged() if after_versions or has_grown else self._staged
        files = {path: new for path, (_, new) in staged.items() if path in self._ours}
        if files or unread:
            with repository.session() as session:
                events = what_happened(self._changed_manifests(session, staged))
                is_users = self._is_first and self._log.is_users
                session.commit(of_the_rest(events, unread, is_users=is_users), files)
        # A night with no change stays silent.
        if files and self._ignored:
            message = (
                f"Git ignores {len(self._ignored):,} of the export's files, such as {self._ignored[0]}, "
                "so no commit holds them. `git check-ignore -v` names the rule."
            )
            self.warnings.append(Problem("history", message))
        if not self._log.is_users and repository.settings.get(_BLAME_SETTING) != SKIPPED_BY_BLAME:
            repository.git.text("config", "--add", _BLAME_SETTING, SKIPPED_BY_BLAME)

    def _changed_manifests(
        self, session: Session, staged: Mapping[str, Difference]
    ) -> Iterator[tuple[bytes | None, bytes | None]]:
        for path, (old, _) in staged.items():
            if posixpath.basename(path) == MANIFEST and path in self._ours:
                yield session.read(old.id, path) if old else None, self._from_disk(path)

    def _list_rewrites(self) -> bool:
        """Whether the list has grown. It is always there, as blame fails if its setting names no file."""
        old = self._from_disk(SKIPPED_BY_BLAME)
        lines = (_HEADING.encode() if old is None else old).splitlines()
        listed = set(lines)
        missing = [key.encode() for key in reversed(self._log.rewrites) if key.encode() not in listed]
        if old is None or missing:
            Disk(self._folder).write_own_file(SKIPPED_BY_BLAME, (line + b"\n" for line in (*lines, *missing)))
        return bool(missing)

    def _exported(self, page_id: str) -> PageFile:
        content = self._from_disk(self._paths[page_id]) or b""
        return PageFile.read(content) or PageFile(page_id, body=content)

    def _from_disk(self, path: str) -> bytes | None:
        return (self._folder / path).read_bytes() if (self._folder / path).is_file() else None


def _stored(session: Session, revision: str, path: str) -> bytes | None:
    return session.read(f"{revision}:./{path}", path)


def _hashes(read: ReadFile) -> dict[str, str]:
    return {path: digest for path, digest, _ in exported_files(read)}


def _page(session: Session, blob: Blob, path: str) -> PageFile | None:
    return PageFile.read(session.read(blob.id, path) or b"")


def _page_id(ready: ReadyVersion) -> str:
    return ready.page_id


def _composed(path: str) -> str:
    return unicodedata.normalize("NFC", path)

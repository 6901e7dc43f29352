"""Running Git: finding the repository, reading its files, and writing commits. Everything here blocks."""

import itertools
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

from crawler.errors import FolderError

# Any other GIT_ variable could name another repository or index, as those do that Git sets for a hook.
_KEPT_VARIABLES = (
    *("GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_TEMPLATE_DIR", "GIT_DEFAULT_"),
    *("GIT_CEILING_DIRECTORIES", "GIT_DISCOVERY_ACROSS_FILESYSTEM"),
)
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")
# An import then takes less time, and `git gc --aggressive` packs it anew anyway.
_QUICK_PACKING = ("-c", "pack.compression=1")
_CHUNK = 1 << 16
# What Git keeps in its directory while each of these waits for the user.
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
# A repository that ignores both means the whole folder, and not one type of file.
_PROBES = ("metadata.json", "index.md")
# With --done, a stream that a kill cuts short commits nothing. At the usual depth of 50, compressing a large
# directory's list anew would be a good part of the work.
_IMPORT = ("fast-import", "--quiet", "--done", "--depth=200")
_HEAD = re.compile(r"(.*)\n([0-9a-f]{40,})(?:\n(\S+))?", re.DOTALL | re.ASCII)
_NEEDS_ESCAPE = re.compile(rb'["\\\x00-\x1f]')
EXPORTER = "confluence-crawler <confluence-crawler@confluence.invalid>"


class GitError(FolderError):
    def __init__(self, command: str, folder: Path, status: int, said: str) -> None:
        words = " ".join(said.split())[:400] or f"exit status {status}"
        super().__init__(f"git {command} failed in {folder} ({words}). Mend that and run again.")
        self.status = status
        self.said = said


class Git:
    """Runs in one folder, and lets nothing in the user's environment point it elsewhere."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.options = [*_NO_HOOKS, *_QUICK_PACKING]
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name.startswith(_KEPT_VARIABLES)
        } | {"LC_ALL": "C"}

    def text(self, *arguments: str, given: Iterable[bytes] = ()) -> str:
        return os.fsdecode(b"".join(self.records(*arguments, given=given))).removesuffix("\n")

    def answer(self, *arguments: str) -> str | None:
        """For the commands that say no with exit status 1."""
        try:
            return self.text(*arguments)
        except GitError as error:
            if error.status != 1:
                raise
            return None

    def records(self, *arguments: str, given: Iterable[bytes] = ()) -> Iterator[bytes]:
        """The output, split at each NUL. `given` is the input."""
        with tempfile.TemporaryFile() as source:
            source.writelines(given)
            source.seek(0)
            with self.running(*arguments, source=source) as (_, output):
                rest = b""
                while chunk := output.read(_CHUNK):
                    *whole, rest = (rest + chunk).split(b"\0")
                    yield from whole
                if rest:
                    yield rest

    @contextmanager
    def running(
        self, *arguments: str, source: IO[bytes] | None = None
    ) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The command's input and output. It has ended when the block has."""
        with tempfile.TemporaryFile() as errors:
            process = self._start(arguments, source, errors)
            sink = process.stdin or source
            assert sink and process.stdout
            broke_off = False
            try:
                yield sink, process.stdout
            except BrokenPipeError:
                broke_off = True
            finally:
                with suppress(OSError):
                    sink.close()
                process.stdout.close()
                process.wait()
            if process.returncode or broke_off:
                errors.seek(0)
                said = errors.read().decode(errors="replace")
                raise GitError(arguments[0], self.folder, process.returncode, said)

    def _start(
        self, arguments: tuple[str, ...], source: IO[bytes] | None, errors: IO[bytes]
    ) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                ["git", *self.options, *arguments],
                bufsize=_CHUNK,
                stdin=source or subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=self.folder,
                env=self._environment,
                # A signal to our process group must not end Git while it holds a lock.
                start_new_session=True,
            )
        except OSError as error:
            raise FolderError(
                f"--history needs Git, and git cannot be run ({error.strerror}). "
                "Install it, or leave out --history (CRAWLER_HISTORY)."
            ) from None


class Commit(NamedTuple):
    message: str
    author: str = EXPORTER
    """`Name <address>`."""
    seconds: int | None = None
    """When it was written, if not now."""


class Blob(NamedTuple):
    """A file that Git already has, by its id or by its mark in the running import."""

    id: str
    mode: str = "100644"


class Difference(NamedTuple):
    old: Blob | None
    new: Blob | None


class Repository:
    """The branch that takes the commits. Paths start from the export folder."""

    def __init__(self, git: Git, branch: str, prefix: str = "", tip: str | None = None) -> None:
        self.git = git
        self.branch = branch
        self.prefix = prefix
        """From the top of the repository to the folder, with a final slash unless it is empty."""
        self.tip = tip
        """The last commit, if there is one: its id, or after a session's commits a name for it."""

    @cached_property
    def settings(self) -> dict[str, str]:
        """The last value of each, by its name in lower case but for a subsection."""
        pairs = (os.fsdecode(record).partition("\n") for record in self.git.records("config", "-z", "--list"))
        return {name: value for name, _, value in pairs}

    def staged(self) -> dict[str, Difference]:
        """From the branch to the index. The user's own changes are among them."""
        base = self.tip or self.git.text("hash-object", "-t", "tree", "--stdin")
        records = self.git.records(
            "diff-index", "--cached", "-z", "--relative", "--no-renames", base, "--", "."
        )
        return {os.fsdecode(next(records)): difference(record) for record in records}

    def update_index(self, paths: Iterable[str], *options: str) -> None:
        if names := [os.fsencode(path) + b"\0" for path in sorted(paths)]:
            self.git.text("update-index", *options, "-z", "--stdin", given=names)

    @contextmanager
    def session(self) -> Iterator["Session"]:
        """The commits that were whole when the block ended are kept."""
        with ExitStack() as running:
            yield Session(self, running)


def difference(record: bytes) -> Difference:
    """Of one line of a raw diff."""
    old_mode, new_mode, old_id, new_id, _ = record.decode().removeprefix(":").split()
    return Difference(
        Blob(old_id, old_mode) if int(old_mode) else None, Blob(new_id, new_mode) if int(new_mode) else None
    )


def find_repository(folder: Path) -> Repository | None:
    """None if the folder needs one of its own. It changes nothing, and the folder need not exist."""
    folder = Path(os.path.realpath(folder))
    git = Git(next(each for each in (folder, *folder.parents) if os.path.isdir(each)))
    questions = ("--is-shallow-repository", "--show-toplevel", "--absolute-git-dir", "--show-prefix")
    try:
        # The tip has no line before the first commit, and the branch none if a tag is called HEAD.
        answer = git.text("rev-parse", *questions, "--revs-only", "HEAD", "--symbolic-full-name", "HEAD")
    except GitError as error:
        if "not a git repository (or any" in error.said:
            return None
        raise
    place, tip, branch = match.groups() if (match := _HEAD.fullmatch(answer)) else (answer, None, None)
    shallow, top, directory, prefix = place.split("\n", 3)
    probes = (str(folder / name) for name in _PROBES)
    if folder != Path(top) and all(git.answer("check-ignore", "--no-index", probe) for probe in probes):
        return None
    for name, work in _UNFINISHED.items():
        if Path(directory, name).exists():
            raise FolderError(
                f"The Git repository {top} is in the middle of a {work}. Finish or abort it, and run again."
            )
    if shallow == "true":
        raise FolderError(
            f"The Git repository {top} is a shallow clone, so its log does not tell which versions it has. "
            "Run git fetch --unshallow there."
        )
    if branch != "HEAD":
        return Repository(git, branch or git.text("symbolic-ref", "HEAD"), prefix, tip)
    raise FolderError(f"The Git repository {top} is on no branch. Choose one with git switch, and run again.")


class Session:
    """Reads and writes many files through a few processes, each started when it is first needed.

    A path with a filter, such as one that encrypts, takes a process of its own each time. Reading sees the
    index as it was at the first read, and the branch gains the commits only at the end.
    """

    def __init__(self, repository: Repository, running: ExitStack) -> None:
        self._repository = repository
        self._git = repository.git
        self._running = running
        self._marks = itertools.count(1)
        self._has_commits = False

    def read(self, name: str, path: str) -> bytes | None:
        """The blob of this name, as a checkout would write it to `path`. None if there is no such blob."""
        questions, answers = self._blobs
        questions.write(os.fsencode(name) + b"\n")
        questions.flush()
        blob_id, *_, size = answers.readline().split() or [b"", b""]
        if not size.isdigit():
            return None
        content = answers.read(int(size) + 1)[:-1]
        if not self._is_filtered(path):
            return content
        where = f"--path={self._repository.prefix}{path}"
        with self._git.running("cat-file", "--filters", where, blob_id.decode()) as (_, output):
            return output.read()

    def store(self, content: bytes, path: str) -> Blob:
        """Git stores it as a difference from the one before, so similar files should follow each other."""
        if self._is_filtered(path):
            return Blob(self._git.text("hash-object", "-w", "--stdin", f"--path={path}", given=[content]))
        mark = next(self._marks)
        self._import.writelines([b"blob\nmark :%d\n" % mark, _data(content)])
        return Blob(f":{mark}")

    def commit(self, commit: Commit, files: Mapping[str, Blob | None]) -> None:
        """None deletes a file."""
        repository, now = self._repository, int(time.time())
        seconds = now if commit.seconds is None else commit.seconds
        people = f"author {commit.author} {seconds} +0000\ncommitter {EXPORTER} {now} +0000\n"
        parts = [b"commit %s\n" % os.fsencode(repository.branch), people.encode(errors="replace")]
        parts.append(_data(commit.message.encode(errors="replace")))
        if not self._has_commits:
            parts += [f"from {repository.tip}\n".encode()] if repository.tip else []
            repository.tip = f"{repository.branch}^0"
            self._has_commits = True
        for path, blob in sorted(files.items(), key=lambda file: file[1] is not None):
            name = _NEEDS_ESCAPE.sub(lambda m: b"\\%03o" % m[0][0], os.fsencode(repository.prefix + path))
            parts.append(b'%s "%s"\n' % (f"M {blob.mode} {blob.id}".encode() if blob else b"D", name))
        self._import.writelines([*parts, b"\n"])

    def _is_filtered(self, path: str) -> bool:
        if self._attributes is None:
            return False
        questions, answers = self._attributes
        questions.write(os.fsencode(path) + b"\0")
        questions.flush()
        answer = b""
        while answer.count(b"\0") < 3 and (chunk := os.read(answers.fileno(), _CHUNK)):
            answer += chunk
        return not answer.endswith((b"\0unspecified\0", b"\0unset\0"))

    @cached_property
    def _attributes(self) -> tuple[IO[bytes], IO[bytes]] | None:
        if not any(name.startswith("filter.") for name in self._repository.settings):
            return None
        return self._running.enter_context(self._git.running("check-attr", "--stdin", "-z", "filter"))

    @cached_property
    def _blobs(self) -> tuple[IO[bytes], IO[bytes]]:
        return self._running.enter_context(self._git.running("cat-file", "--batch"))

    @cached_property
    def _import(self) -> IO[bytes]:
        stream, _ = self._running.enter_context(self._git.running(*_IMPORT))
        self._running.callback(stream.write, b"done\n")
        return stream


def _data(content: bytes) -> bytes:
    """Counted, so that no text can be read as a command."""
    return b"data %d\n%s\n" % (len(content), content)

"""Building an export with the real generators, and reading the result."""

import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

from filelock import FileLock

from crawler.sinks.folder.profiles import PROFILES

PROFILE_OF = {"zensical": "mkdocs", "mkdocs": "mkdocs", "material": "mkdocs", "docusaurus": "docusaurus"}
_COMMANDS = {
    "zensical": [sys.executable, "-m", "zensical", "build", "--strict", "--clean"],
    "mkdocs": [sys.executable, "-m", "mkdocs", "build", "--strict"],
    "material": [sys.executable, "-m", "mkdocs", "build", "--strict", "--theme", "material"],
    "docusaurus": ["npm", "run", "build"],
}


def run(command, directory):
    quiet = {"NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True, env=os.environ | quiet)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]


def node_modules():
    """What the exported package.json names, installed once into the virtual environment."""
    directory, wanted = Path(sys.prefix, "docusaurus"), PROFILES["docusaurus"].starters["package.json"]
    installed = directory / "installed.json"
    directory.mkdir(exist_ok=True)
    with FileLock(directory / "lock"):
        if not (installed.exists() and installed.read_text() == wanted):
            (directory / "package.json").write_text(wanted)
            run(["npm", "install", "--no-audit", "--no-fund"], directory)
            installed.write_text(wanted)
    return directory / "node_modules"


def build(root, generator="mkdocs"):
    """The directory of the built site."""
    if generator == "docusaurus" and not (root / "node_modules").exists():
        (root / "node_modules").symlink_to(node_modules())
    site = root / ("build" if generator == "docusaurus" else "site")
    shutil.rmtree(site, ignore_errors=True)
    run(_COMMANDS[generator], root)
    return site


def detach(root):
    run([sys.executable, "-m", "crawler", "detach", "--output", root], Path(__file__).parents[2])


def built_file(site, path):
    """Of the page that has this path in the export."""
    return site / re.sub(r"(/index)?\.md$", "/index.html", path.removeprefix("docs/"))


class Html(HTMLParser):
    """The words, the elements and the scripts of some HTML."""

    def __init__(self, html, skipped_classes=()):
        super().__init__()
        self.texts, self.tags, self.scripts = [], [], []
        self._skipped_classes = set(skipped_classes)
        self._inside = None
        self.feed(html)

    @property
    def text(self):
        return "".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, attributes := dict(attrs)))
        self.scripts += [value or "" for name, value in attrs if name.startswith("on")]
        self.scripts += [value for _, value in attrs if (value or "").lower().startswith("javascript:")]
        if tag in ("script", "style") or attributes.get("class") in self._skipped_classes:
            self._inside = tag

    def handle_endtag(self, tag):
        if tag == self._inside:
            self._inside = None

    def handle_data(self, data):
        if self._inside == "script":
            self.scripts.append(data)
        elif not self._inside:
            self.texts.append(data)

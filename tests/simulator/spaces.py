"""Ready-made wikis: the standard space of the benchmarks, and the corpus as a space."""

import json
import math
import random
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.sax.saxutils import unescape

from . import bodies as b
from .wiki import Wiki

SHARED = Path(__file__).resolve().parents[3] / "shared"

AUTHORS = 50
CHILDREN = 8
# One page in so many links to the next space of a site.
LINKS_AWAY = 10
FILE_SIZE = 4096
# Three files to ten pages, two to five on each: one a page overall.
FILES_PER_PAGE = (2, 3, 5, 2, 4, 4)
# For each comment of a page, which earlier one it answers. Five pages hold 20 comments, 8 of them replies.
THREADS = (
    (None, 0, 1, None),
    (None, None, 0, None),
    (None, 0, None, 2),
    (None, None, None, 2),
    (None, 0, 0, None),
)
VOCABULARY = (
    "service deploy queue cache index request latency budget review release branch rollback metric alert "
    "owner schema backup region client server token retry batch worker storage network policy audit change "
    "the a of and to with for before after each every when is are keeps needs checks sends reads writes"
)
WORDS = VOCABULARY.split()


def _sentence(chance, length):
    return " ".join(chance.choices(WORDS, k=length)).capitalize() + "."


def _small_body(index, others):
    return [b.heading("Overview"), b.paragraph(f"Text of page {index + 1}. See ", b.link(others[-1]), ".")]


@dataclass(slots=True)
class _Tree:
    """The pages of one generated space."""

    pages: list
    seed: object
    small: bool
    neighbour: "_Tree | None" = None


@dataclass(slots=True)
class _Body:
    """Made up whenever it is served, so that a million pages take little memory."""

    tree: _Tree
    index: int

    def __call__(self):
        tree, index, pages = self.tree, self.index, self.tree.pages
        chance = random.Random(f"{tree.seed} {index}")
        others = [pages[(index + chance.randrange(1, max(len(pages), 2))) % len(pages)] for _ in range(3)]
        if tree.neighbour and index % LINKS_AWAY == 0:
            others[-1] = chance.choice(tree.neighbour.pages)
        return _small_body(index, others) if tree.small else _standard_body(chance, others)


def _standard_body(chance, others):
    say = partial(_sentence, chance)
    body = []
    for title, other in zip(("Overview", "Design", "Operations"), others, strict=True):
        body += [
            b.heading(title),
            b.paragraph(say(60), " ", b.text(say(4), "strong"), " See ", b.link(other), "."),
            b.paragraph(say(55)),
            b.bullets(*(say(10) for _ in range(4))),
        ]
    rows = ([say(1), say(2), say(7)] for _ in range(5))
    source = "\n".join(f"{chance.choice(WORDS)}_{line} = run({line}, retries=3)" for line in range(10))
    return [*body, b.table(["Name", "Owner", "Notes"], *rows), b.code(source, "python")]


def _attach_files(wiki, holders, total):
    counts = [FILES_PER_PAGE[index % len(FILES_PER_PAGE)] for index in range(len(holders))]
    missing = total - sum(counts)
    for index, page in enumerate(holders):
        count = min(max(counts[index] + missing, 2), 5)
        missing -= count - counts[index]
        for number in range(count):
            wiki.attach(page, f"report {number + 1}.bin", FILE_SIZE)


def _add_comments(wiki, discussed, authors, chance):
    threads = 0
    for index, page in enumerate(discussed):
        made = []
        for parent in THREADS[index % len(THREADS)]:
            words, author = _sentence(chance, 14), chance.choice(authors)
            if parent is None:
                threads += 1
                quote = "Overview" if threads % 3 == 0 else None
                made.append(wiki.comment(page, words, quote=quote, author=author))
            else:
                made.append(wiki.reply(made[parent], words, author=author))


def _add_authors(wiki):
    return [wiki.add_user(f"Author {number + 1}") for number in range(AUTHORS)]


def _fill(wiki, space, size, authors, seed, *, small=False, one_line=False):
    chance, tree = random.Random(seed), _Tree([], seed, small or one_line)
    pages = tree.pages
    for index in range(size):
        parent = pages[(index - 1) // CHILDREN] if index else None
        title, author = sys.intern(f"Page {index + 1}"), chance.choice(authors)
        pages.append(wiki.add_page(title, _Body(tree, index), parent=parent, space=space, author=author))
    space.home_id = pages[0].id if pages else None
    holders, discussed = (math.ceil(size / 500),) * 2 if small else (size * 30 // 100, size * 15 // 100)
    _attach_files(wiki, chance.sample(pages, holders), 2 * holders if small else size)
    _add_comments(wiki, chance.sample(pages, discussed), authors, chance)
    return tree


def standard_space(size, seed=0, *, one_line=False):
    """`size` pages in a tree, eight children to a page, each with about 4 kB of text and three links.

    30% of the pages hold 2 to 5 files, one a page overall. 15% hold four comments, of which 40% are
    replies; a third of the threads are inline. The shares are exact for multiples of 100.

    With `one_line` a page has a line of text and one link. That takes the same requests, and less CPU.
    """
    wiki = Wiki()
    _fill(wiki, wiki.add_space("STD", "Standard space"), size, _add_authors(wiki), seed, one_line=one_line)
    return wiki


def standard_site(spaces, pages_each, *, small=False, one_line=False, seed=0):
    """Standard spaces with the keys S1, S2 and so on. Every tenth page has one link to the next space.

    A `small` page has a line of text and one link; one in 500 holds two files, and one four comments.
    """
    wiki = Wiki()
    authors = _add_authors(wiki)
    trees = []
    for number in range(1, spaces + 1):
        space = wiki.add_space(f"S{number}", f"Space {number}")
        trees.append(
            _fill(wiki, space, pages_each, authors, f"{seed} {number}", small=small, one_line=one_line)
        )
    if spaces > 1:
        for tree, neighbour in zip(trees, [*trees[1:], trees[0]], strict=True):
            tree.neighbour = neighbour
    return wiki


def _adf_media(text):
    found = {}

    def note(node):
        attrs = node.get("attrs")
        if node.get("type") in ("media", "mediaInline") and attrs and attrs.get("id"):
            found[attrs["id"]] = attrs.get("__fileName") or attrs.get("alt") or f"{attrs['id']}.png"
        return node

    json.loads(text, object_hook=note)
    found.pop("UNKNOWN_MEDIA_ID", None)
    return {name: file_id for file_id, name in found.items()}


def _storage_media(text):
    names = (rest.partition('"')[0] for rest in text.split('ri:filename="')[1:])
    return {unescape(name, {"&quot;": '"'}): None for name in names if name}


def corpus_space(body_format, shared=SHARED):
    """The corpus's "adf" or "storage" documents, each titled by its file name, with the files they show."""
    wiki = Wiki()
    wiki.add_space("CORPUS", "Corpus")
    pattern, media = ("*.json", _adf_media) if body_format == "adf" else ("*.xml", _storage_media)
    for path in sorted((shared / "corpus" / body_format).glob(pattern)):
        text = path.read_bytes().decode()
        page = wiki.add_page(path.stem, b.raw(**{body_format: text}))
        for name, file_id in media(text).items():
            wiki.attach(page, name, 256, file_id=file_id)
    return wiki

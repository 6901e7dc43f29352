import ast
import re
from pathlib import Path

import pytest

from tests.simulator import Wiki, corpus_space, standard_site, standard_space
from tests.simulator.visitor import visit


def test_the_standard_space_has_its_proportions_exactly():
    wiki = standard_space(1000)
    pages, comments = wiki.pages(), wiki.all("comment")
    files = [len(wiki.attachments(page)) for page in pages if wiki.attachments(page)]
    threads = [comment for comment in comments if comment.parent_id is None]

    assert (len(pages), max(len(wiki.children(page)) for page in pages)) == (1000, 8)
    assert (len(files), sum(files), set(files)) == (300, 1000, {2, 3, 4, 5})
    assert sorted(len(wiki.comments(page)) for page in pages) == [0] * 850 + [4] * 150
    assert (len(threads), sum(thread.inline for thread in threads)) == (360, 120)
    assert len({page.edits[0].author for page in pages}) == 50


async def test_standard_pages_have_about_4_kb_and_three_links_and_repeat_with_the_seed():
    served = []
    for _ in range(2):
        async with visit(standard_space(20)) as visitor:
            rows = await visitor.rows("/api/v2/pages", body_format="storage")
        served.append([row["body"]["storage"]["value"] for row in rows])

    assert served[0] == served[1]
    for body in served[0]:
        assert body.count("<ac:link>") == 3
        assert 3500 < len(re.sub(r"<[^!][^>]*>", "", body)) < 4500


@pytest.mark.parametrize(("small", "files", "comments"), [(False, 20, 12), (True, 2, 4)])
async def test_a_standard_site_has_like_spaces_that_link_to_the_next(small, files, comments):
    wiki = standard_site(3, 20, small=small)
    last = wiki.space("S3")
    async with visit(wiki) as visitor:
        rows = await visitor.rows(f"/api/v2/spaces/{last.id}/pages", body_format="storage")

    assert [len(wiki.in_space(last, kind)) for kind in ("attachment", "comment")] == [files, comments]
    assert len(rows) == 20
    assert sum('ri:space-key="S1"' in row["body"]["storage"]["value"] for row in rows) == 2


@pytest.mark.parametrize(("body_format", "count"), [("adf", 211), ("storage", 155)])
def test_the_corpus_becomes_a_space_with_files(shared, body_format, count):
    wiki = corpus_space(body_format)

    assert len(wiki.pages()) == count
    assert wiki.all("attachment")


def test_only_edits_and_a_page_s_new_title_move_a_version():
    wiki = Wiki()
    page = wiki.add_page("Page", live=True)
    comment = wiki.comment(page, quote="Text")
    wiki.set_labels(page, "a")
    wiki.move(page, wiki.add_folder("Folder"))
    wiki.restrict(page)
    wiki.edit_live(page, "Typed.")
    wiki.resolve(comment)
    assert (page.version, comment.version) == (1, 1)

    wiki.rename(page, "Other")
    wiki.edit(comment, "Corrected.")
    assert (page.version, comment.version) == (2, 2)


def test_deleting_a_page_takes_what_hangs_on_it_and_lifts_its_children():
    wiki = Wiki()
    top = wiki.add_page("Top")
    middle = wiki.add_page("Middle", parent=top)
    bottom = wiki.add_page("Bottom", parent=middle)
    wiki.attach(middle, "a.txt")
    wiki.reply(wiki.comment(middle))

    wiki.delete(middle)

    assert list(wiki.content.values()) == [top, bottom]
    assert wiki.children(top) == [bottom]


def test_the_simulator_imports_nothing_from_the_exporter():
    trees = [ast.parse(path.read_bytes()) for path in Path(__file__).parent.glob("*.py")]
    imports = [
        node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)
    ]

    assert imports
    assert [line for line in map(ast.unparse, imports) if "crawler" in line] == []

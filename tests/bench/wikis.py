"""The spaces that are measured, beside the standard one."""

from tests.simulator import Wiki, standard_space


def with_huge_file(pages, size):
    wiki = standard_space(pages)
    wiki.attach(wiki.pages()[0], "recording.bin", size)
    return wiki


def many_comments(count):
    wiki = Wiki()
    page = wiki.add_page("Much discussed")
    for number in range(0, count, 2):
        wiki.reply(wiki.comment(page, f"Question {number}."), f"Answer {number}.")
    return wiki


def many_files(count):
    wiki = Wiki()
    page = wiki.add_page("Archive")
    for number in range(count):
        wiki.attach(page, f"scan {number}.bin", 4096)
    return wiki


def deep_tree(depth):
    wiki, parent = Wiki(), None
    for level in range(depth):
        parent = wiki.add_page(f"Level {level + 1}", parent=parent)
    return wiki

"""The wiki behind the recorded folders, and how it changed. Ids count up, so add nothing in the middle."""

from tests.simulator import Wiki, bodies

FLAVOUR_BY_PROFILE = {"flat": "cloud", "tree": "datacenter", "mkdocs": "cloud", "obsidian": "datacenter"}
CONTEXT_PATH = "/confluence"
UNFINISHED_FILE = "slow.bin"
"""The download during which a run was killed."""


def first_wiki():
    wiki = Wiki()
    home = wiki.content[wiki.add_space("ENG", "Engineering", home="Home").home_id]
    guide = wiki.add_page("Guide", parent=home, labels=["howto"])
    logo = wiki.attach(guide, "logo.png", "first logo")
    wiki.attach(guide, "Notes.txt")
    wiki.attach(guide, "notes.txt")
    wiki.edit(guide, ["Read this first.", bodies.image(logo)])
    wiki.reply(wiki.comment(guide, "Is this current?", author=wiki.add_user("Reviewer")), "It is.")
    snippet = wiki.add_page("R&D: Café's plan", "Shared words.", parent=home)
    wiki.add_page("Includer", [bodies.include(snippet), bodies.link(guide)], parent=guide)
    wiki.restrict(wiki.add_page("Closed", parent=guide))
    wiki.attach(wiki.add_page("Downloads", parent=home), UNFINISHED_FILE)
    wiki.attach(wiki.add_blogpost("Launch"), "poster.png")
    wiki.edit(home, ["Welcome.", bodies.children()])
    return wiki


def change(wiki):
    wiki.rename(wiki.find("Guide"), "Manual")
    wiki.replace_file(wiki.find("logo.png"), "second logo")
    wiki.replace_file(wiki.find(UNFINISHED_FILE), "other bytes")
    wiki.delete(wiki.find("Launch"))


def is_unfinished_file(call):
    file = call.simulator.wiki.find(UNFINISHED_FILE)
    return file.page_id in call.path

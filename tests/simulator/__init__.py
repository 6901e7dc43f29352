"""A Confluence site on loopback, built from Atlassian's specs. It knows nothing of the exporter.

    wiki = Wiki()                                  # the first page makes the space ENG
    home = wiki.add_page("Home", labels=["start"])
    page = wiki.add_page("Guide", ["Text.", bodies.link(home)], parent=wiki.add_folder("Docs", parent=home))
    logo = wiki.attach(page, "logo.png", b"...")   # or a size: 2**30 bytes are made up on the way out
    wiki.edit(page, [bodies.image(logo), bodies.include(home)])
    wiki.reply(wiki.comment(page, "Why?", quote="Text"), "Because.", author=wiki.add_user("Reviewer"))

    async with Simulator(wiki, "datacenter", context_path="/confluence") as site:   # `with`: on a thread
        site.env()                                 # CONFLUENCE_URL, _SPACE, _USERNAME, _TOKEN
        site.inject(faults.status(503, retry_after=0), "comments", times=2)
        site.inject(faults.reset(), "download", when=lambda call: call.id == page.id)
        site.inject(faults.transient(), rate=0.05, seed=1)
        site.break_body(page, "adf")
        site.search.freeze(wiki)                   # and .catch_up(), .hide(logo), .omit_replies = True
        site.quirks.endless_next = True
        site.heal()
        site.count(), site.counts, site.calls("search")[0].query, site.leaked_credentials, site.clear_log()

| Look in       | For                                                                        |
|---------------|----------------------------------------------------------------------------|
| `wiki.py`     | adding content, and each kind of change; times are long past by default    |
| `bodies.py`   | a body: a string, a part, a list of them, or `raw(adf=..., storage=...)`   |
| `options.py`  | `site.access`, `site.caps`, `site.quirks`, `site.search`                   |
| `past.py`     | `wiki.past`: old versions, and those that fail or have no date             |
| `bulk.py`     | `site.lists`: what the bulk lists of files and comments get wrong          |
| `faults.py`   | the actions for `site.inject`, and how to write one                        |
| `permissions.py` | groups, and who may read a space or a page                              |
| `spaces.py`   | `standard_space(n)`, `standard_site(spaces, n)`, `corpus_space(format)`    |

Routes have the same names on both flavours:

    user, users, spaces, listing, pages (by ids), page (by id), labels, attachments, comments, search,
    restriction, permissions, descendants, download (first hop), media and file (second hop), login, unknown,
    bulk-files, bulk-comments, versions (a page's list), version (one of them), groups, render
    Cloud only:        container, ancestors, comment, replies, comment-versions, tenant-info, legacy-download
    Data Center only:  server-information

A scoped token is `access=Access(scopes=SCOPES)`; `site.api_url` is then the gateway to use. `tls` takes a
server's `SSLContext` for 127.0.0.1. Where Confluence's behaviour is not known, the simulator is ungenerous.
"""

from . import bodies, faults
from .environment import process_environment
from .exchange import Call, Reply
from .options import SCOPES, Access, Caps
from .permissions import Group
from .server import FLAVOURS, Simulator
from .spaces import SHARED, corpus_space, standard_site, standard_space
from .wiki import Wiki

__all__ = [
    "FLAVOURS",
    "SCOPES",
    "SHARED",
    "Access",
    "Call",
    "Caps",
    "Group",
    "Reply",
    "Simulator",
    "Wiki",
    "bodies",
    "corpus_space",
    "faults",
    "process_environment",
    "standard_site",
    "standard_space",
]

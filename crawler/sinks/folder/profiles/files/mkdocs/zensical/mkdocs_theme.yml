# With this, Zensical takes its own theme although the settings name that of MkDocs.
extends: zensical

"""confluence-markdown-exporter, from PyPI, kept inside `.bench/`."""

import json
import subprocess
import sys

from tests.simulator import Simulator

from .runs import OUTPUT, WORK, BenchError, measure
from .wholeness import missing_from_rival

NAME, VERSION = "confluence-markdown-exporter", "5.5.0"
VENV = WORK / f"rival-{VERSION}"
PROGRAM = VENV / "bin" / NAME
HOME = WORK / "rival-home"


def install():
    if PROGRAM.exists():
        return
    print(f"  Installing {NAME} {VERSION} into {VENV}", flush=True)
    pip = [VENV / "bin" / "python", "-m", "pip", "install", "--quiet", f"{NAME}=={VERSION}"]
    for command in ([sys.executable, "-m", "venv", VENV], pip):
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise BenchError(f"{NAME} could not be installed:\n{done.stderr}")


def _configuration(site):
    credentials = {"username": site["CONFLUENCE_USERNAME"], "api_token": site["CONFLUENCE_TOKEN"]}
    return {
        "auth": {"confluence": {site["CONFLUENCE_URL"]: credentials}},
        "export": {
            "output_path": str(OUTPUT),
            # Without a literal first folder, a reply that lacks the space's name makes these absolute.
            "page_path": "pages/{space_name}/{homepage_title}/{ancestor_titles}/{page_title}.md",
            "attachment_path": "files/{attachment_id}{attachment_extension}",
            # The same job as ours: every file and every comment.
            "attachments_export": "all",
            "comments_export": "all",
            "enable_jira_enrichment": False,
        },
    }


def run_rival(name, ask, *, fresh=True):
    site = ask(Simulator.env)
    HOME.mkdir(exist_ok=True)
    configuration = HOME / "config.json"
    configuration.write_text(json.dumps(_configuration(site)))
    variables = {"HOME": str(HOME), "XDG_CONFIG_HOME": str(HOME), "CME_CONFIG_PATH": str(configuration)}
    command = [PROGRAM, "spaces", f"{site['CONFLUENCE_URL']}/display/{site['CONFLUENCE_SPACE']}"]
    return measure(name, ask, command, variables, missing_from_rival, fresh=fresh)

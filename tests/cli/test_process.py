"""Signals, pipes and terminals: what only a real process meets."""

import json
import os
import pty
import signal
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from tests.simulator import faults

PATIENCE = 60


def stall_downloads(site):
    stalled = threading.Event()

    async def stall(call, answer):
        stalled.set()
        await faults.hang()(call, answer)

    site.inject(stall, "download")
    return stalled


@pytest.mark.parametrize(("number", "exit_code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_the_run_and_the_next_one_finishes(site, start, run, number, exit_code):
    stalled = stall_downloads(site)
    process = start("--quiet", "--json")
    assert stalled.wait(PATIENCE)
    process.send_signal(number)
    out, err = process.communicate(timeout=PATIENCE)
    [line] = err.decode().splitlines()
    assert process.returncode == json.loads(out)["exit_code"] == exit_code
    assert "the next run resumes" in line
    site.heal()
    assert run("--strict").code == run("verify").code == 0


def test_a_hook_that_ignores_the_signal_does_not_hold_the_command(site, start, monkeypatch):
    os.mkfifo("gate")
    monkeypatch.setenv("CRAWLER_POST_CRAWL_HOOK_COMMAND", """sh -c "trap '' TERM; read line < gate" """)
    process = start()
    with Path("gate").open("w"):
        process.terminate()
        assert process.wait(PATIENCE) == 143


def test_closed_pipes_stop_nothing(site, start, run):
    reader, writer = os.pipe()
    os.close(reader)
    process = start(stdout=writer, stderr=writer)
    os.close(writer)
    assert process.wait(PATIENCE) == 0
    assert "Changes      none" in run().out


def test_a_title_cannot_send_control_codes_or_break_an_ascii_terminal(wiki, site, start, monkeypatch):
    site.break_body(wiki.add_page("Café \x1b[2J\u202e\nerror: forged"))
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    for stream in start("--verbose").communicate():
        assert rb"Caf? \x1b[2J\u202e error: forged" in stream
        assert b"\x1b" not in stream


def test_a_terminal_gets_a_live_display_that_obeys_no_color(wiki, site, start, monkeypatch):
    site.break_body(wiki.add_page("[bold]Odd[/x]"))
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("NO_COLOR", "1")
    screen, terminal = pty.openpty()
    process = start(stderr=terminal)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as reader, suppress(OSError):
        while chunk := reader.read(4096):
            shown += chunk
    assert process.wait(PATIENCE) == 4
    assert b"4/4 pages, 2" in shown
    assert b"[bold]Odd[/x]" in shown
    assert b"\x1b[3" not in shown
    assert b"\x1b" not in process.stdout.read()

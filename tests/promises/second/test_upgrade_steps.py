"""The steps in docs/changelog.md, on what the second release stored."""

import pytest

from crawler.errors import SettingsError
from tests.promises.second.story import FOLDERS, restored


@pytest.mark.parametrize(
    ("name", "words", "is_there"),
    [
        ("archived", "Archived words.", True),
        ("withheld", "Hidden words.", False),
        ("site-withheld", "Hidden words.", False),
    ],
)
async def test_a_folder_keeps_what_it_shows_with_no_variable(tmp_path, name, words, is_there):
    async with restored(name, tmp_path) as export:
        assert (await export(FOLDERS[name].targets)).complete
        await export.assert_settled(FOLDERS[name].targets)
        assert bool(export.mentions(words)) == is_there and export.manifest["format_version"] == 3


@pytest.mark.parametrize(
    ("name", "answer", "is_there"),
    [
        ("mkdocs-restricted", {"exclude_restricted": True}, False),
        ("mkdocs-restricted", {"exclude_restricted": False}, True),
        ("site-mkdocs-personal", {"open_spaces": "[]"}, False),
        ("site-mkdocs-closed", {"open_spaces": "HR"}, True),
        ("skipped-in-git", {"attachments": {"max_size_mb": 100}}, False),
        ("skipped-in-git", {"attachments": {"max_size_mb": 0}}, True),
    ],
)
async def test_where_either_answer_could_harm_it_asks_once(tmp_path, name, answer, is_there):
    async with restored(name, tmp_path) as export:
        before, targets, [setting] = export.files, FOLDERS[name].targets, answer
        with pytest.raises(SettingsError, match=f"CRAWLER_{setting.upper()}"):
            await export(targets)
        assert export.files == before
        assert (await export(targets, **answer)).complete
        await export.assert_settled(targets)
        assert bool(export.mentions("the film" if "git" in name else "Hidden words.")) == is_there


async def test_a_stream_keeps_out_what_it_withheld(tmp_path):
    async with restored("stream-withheld", tmp_path) as follow:
        await follow(["ENG", "OPS"])
        assert follow.result.complete and "Closed" not in {page.title for page in follow.pages.values()}

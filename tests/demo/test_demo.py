import json

from tests.demo import demo_wiki
from tests.demo.__main__ import main


def test_the_demo_exports_every_page_and_file_and_replaces_an_earlier_run(tmp_path, capfd):
    (tmp_path / "metadata.json").write_text("from another port")

    assert main(tmp_path) == 0

    wiki = demo_wiki()
    records = json.loads((tmp_path / "metadata.json").read_bytes())["pages"]
    assert set(records) == {page.id for page in wiki.pages()}
    saved = {path.read_bytes() for path in (tmp_path / "attachments").iterdir()}
    assert saved == {file.data for file in wiki.all("attachment")}
    assert "Start with index.md" in capfd.readouterr().out

"""The benchmark's judgement and its chart. Its measurements are not tests."""

import json
from xml.etree import ElementTree

from crawler import export_space
from tests.bench import chart
from tests.bench.wholeness import missing_from_ours
from tests.simulator import Simulator, standard_space


async def test_the_check_passes_a_whole_export_and_counts_what_a_damaged_one_lacks(tmp_path, monkeypatch):
    wiki = standard_space(10)
    async with Simulator(wiki) as site:
        for name, value in {**site.env(), "CRAWLER_RATE_LIMIT_RPM": "600000"}.items():
            monkeypatch.setenv(name, value)
        await export_space(output_dir=tmp_path)
    assert missing_from_ours(site, tmp_path) == {}

    record = json.loads((tmp_path / "metadata.json").read_bytes())["pages"][wiki.all("comment")[0].page_id]
    page = tmp_path / record["local_path"]
    page.write_bytes(page.read_bytes()[:2000])
    next((tmp_path / "attachments").iterdir()).write_bytes(b"other bytes")

    assert missing_from_ours(site, tmp_path) == {"pages": 1, "comments": 4, "files": 1}


def test_the_chart_draws_bars_in_proportion():
    runs = [
        {"name": "a & b", "routes": {"page": 25}, "cpu": 1.0, "peak_mb": 80},
        {"name": "a & b, no change", "routes": {"page": 1}, "cpu": 0.1, "peak_mb": 40},
        {"name": "c", "routes": {"page": 60, "download": 40}, "cpu": 10.0, "peak_mb": 40},
    ]

    drawing = ElementTree.fromstring(chart.draw({"pages": 10, "runs": runs}))

    bars = [float(bar.get("width")) / chart.LONGEST for bar in drawing.findall("{*}rect[@x]")]
    assert bars == [0.25, 1, 0.1, 1, 1, 0.5]

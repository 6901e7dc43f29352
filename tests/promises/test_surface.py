from pathlib import Path

import pytest

from tests.promises.surface import facts

# Each has its upgrade step in docs/changelog.md.
CHANGED_DEFAULTS = ("CRAWLER_ATTACHMENTS_MAX_SIZE_MB", "CRAWLER_EXCLUDE_RESTRICTED", "CRAWLER_ARCHIVED")


def without_changed_default(fact):
    return fact.partition(", by default")[0] if fact.startswith(CHANGED_DEFAULTS) else fact


@pytest.mark.parametrize("release", ["first", "second"])
def test_every_name_argument_field_flag_and_variable_is_still_there(release):
    promised = (Path(__file__).parent / release / "surface.txt").read_text("utf-8").splitlines()
    today = set(map(without_changed_default, facts()))
    assert promised and [fact for fact in promised if without_changed_default(fact) not in today] == []

"""The audit holds what a list or search claims against a few pages, whichever it happens to draw."""

import random

import pytest

from crawler.errors import RequestError
from crawler.model import Node
from crawler.sources.confluence.survey import audit
from crawler.sources.confluence.survey.audit import NOTHING_FOUND, Aspect, Auditor, Sample

NODES = [Node(str(number), "page", "", "1") for number in range(200)]
CLAIMS = {node.id: "label" if int(node.id) < 100 else "" for node in NODES}


async def audited(truth, sample, *, claims=CLAIMS, auditor=None, **details):
    async def ask(node):
        if truth[node.id] is None:
            raise RequestError("failed")
        return truth[node.id]

    aspect = Aspect("labels", ask, str.__eq__, **details)
    return await (auditor or Auditor(4)).check(aspect, "search", claims, NODES, sample)


async def test_true_claims_cost_only_the_sample():
    finding = await audited(CLAIMS, Sample(having=2, bare=5))
    assert finding.trusted and not finding.wrong
    assert sorted(answer.value for answer in finding.answers.values()) == [""] * 5 + ["label"] * 2


@pytest.mark.parametrize("wrong_about", ["label", ""])
async def test_a_fault_in_one_kind_of_page_ends_the_trust(wrong_about):
    truth = {key: "other" if claim == wrong_about else claim for key, claim in CLAIMS.items()}
    finding = await audited(truth, Sample(having=1, bare=1))
    assert not finding.trusted and len(finding.answers) < 70


async def test_one_stale_claim_is_corrected_and_the_rest_believed():
    claims = dict.fromkeys(CLAIMS, "") | {"7": "label"}
    finding = await audited(claims | {"7": "other"}, Sample(having=2, bare=2), claims=claims)
    assert (finding.trusted, finding.wrong, finding.answers["7"].value) == (True, ["7"], "other")


async def test_a_search_that_finds_nothing_is_not_believed_after_one_contradiction():
    truth = {key: "label" if int(key) < 151 else "" for key in CLAIMS}
    assert not (await audited(truth, NOTHING_FOUND, claims=dict.fromkeys(CLAIMS, ""))).trusted


async def test_a_failed_request_proves_nothing():
    finding = await audited(dict.fromkeys(CLAIMS), Sample(having=2, bare=2))
    assert finding.trusted and not finding.answers


async def test_pages_that_are_cheap_to_ask_come_first():
    claims = CLAIMS | {"3": "cheap", "4": "cheap"}
    finding = await audited(claims, Sample(having=2), claims=claims, is_costly=lambda claim: claim != "cheap")
    assert finding.answers.keys() == {"3", "4"}


async def test_a_whole_site_is_audited_once_unless_there_is_doubt():
    auditor = Auditor(4)
    auditor.once = True
    turns = [auditor.turn(pages, first_run=False) for pages in (6, 6, 6, 500, 500)]
    assert [turn.is_due for turn in turns] == [True, True, False, True, False]
    assert auditor.sample(turns[-1], "labels", "search", 500) == Sample()
    await audited(dict.fromkeys(CLAIMS, "other"), Sample(1, 1), auditor=auditor)
    assert auditor.sample(turns[-1], "labels", "search", 500) != Sample()


async def test_a_logged_seed_replays_the_draw_and_the_global_generator_is_left_alone(monkeypatch):
    state, draws = random.getstate(), []
    for seed in (1, 2, 1):
        monkeypatch.setattr(audit, "new_seed", lambda seed=seed: seed)
        draws.append((await audited(CLAIMS, Sample(having=5, bare=5))).answers.keys())
    assert draws[0] == draws[2] != draws[1] and random.getstate() == state

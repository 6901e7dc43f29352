from itertools import combinations

from tests.scenarios.histories import History, each_history


@each_history
async def test_after_any_history_a_clean_run_equals_a_fresh_export(site, export, seed):
    history = History(site, export, seed)
    targets = list(history.scopes)
    await export(targets)
    await history.unfold([list(some) for count in (1, 2, 3) for some in combinations(targets, count)])
    options = history.last_options()
    result = await export(targets, allow_mass_delete=True, **options)
    assert result.complete and not result.warnings
    await export.assert_as_fresh(targets, **options)
    await export.assert_settled(targets, **options)
    for target in history.rng.sample(targets, 2):
        await export.assert_settled([target], **options)

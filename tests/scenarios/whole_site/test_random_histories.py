from tests.scenarios.histories import History, each_history


@each_history
async def test_after_any_history_a_clean_run_equals_a_fresh_export(site, export, seed):
    history = History(site, export, seed)
    await export()
    await history.unfold([None, None, ["ENG"], ["OPS"]])
    options = history.last_options()
    result = await export(allow_mass_delete=True, **options)
    assert result.complete and not result.warnings
    await export.assert_as_fresh(**options)
    await export.assert_settled(**options)
    await export.assert_settled([history.rng.choice(["ENG", "OPS"])], **options)

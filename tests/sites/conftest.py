from tests.scenarios.conftest import export, flavour, site, wiki  # noqa: F401

"""The first stage: finding the pages that a run is about."""

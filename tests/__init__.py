"""A package, so that `tests.factories` wins over any installed package named `tests`."""

from tests.analyses.explanations.conftest import world

__all__ = ["world"]

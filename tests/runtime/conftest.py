from tests.explain.conftest import world

__all__ = ["world"]

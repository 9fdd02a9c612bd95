from tests.gateway.fixtures import repo, site

__all__ = ["repo", "site"]

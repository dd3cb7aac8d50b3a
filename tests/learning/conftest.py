import pytest

from seqmine.learning.api import make_environment


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """`retail` in a workspace without a mining run."""
    return make_environment("retail", workspace=tmp_path_factory.mktemp("empty"))

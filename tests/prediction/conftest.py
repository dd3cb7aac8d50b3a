from pathlib import Path

import pytest

import seqmine


@pytest.fixture(scope="session")
def shop_file():
    return Path(__file__).parents[2] / "data" / "synthetic_shop.csv"


@pytest.fixture(scope="session")
def shop(shop_file):
    return seqmine.mine(shop_file)

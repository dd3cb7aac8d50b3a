from random import Random

import pytest

from tests.fuzzing import PARSERS, is_accepted


@pytest.mark.parametrize("parser", PARSERS)
def test_every_outcome_is_a_result_or_a_clear_error(parser, tmp_path):
    seeds = range(60 if parser == "times" else 600)
    assert {is_accepted(parser, Random(seed), tmp_path) for seed in seeds} == {True, False}

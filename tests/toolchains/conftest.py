import pytest

from trtrepro.toolchains import gpus


@pytest.fixture(autouse=True)
def _fresh_survey():
    gpus._survey.cache_clear()
    yield
    gpus._survey.cache_clear()

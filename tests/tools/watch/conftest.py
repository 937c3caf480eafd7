import pytest

from tests.support.inspecting import Inspections


@pytest.fixture
def inspect():
    with Inspections() as inspections:
        yield inspections

import pytest

import kinwise as kw
from kinwise import tables


@pytest.mark.parametrize("package", [kw, tables])
def test_every_name_in_the_stub_loads(package):
    assert len(package.__all__) > 10
    assert all(getattr(package, name) is not None for name in package.__all__)
    assert not hasattr(package, "nothing")


def test_the_api_fits_on_one_screen():
    assert {"Network", "classify", "evidence"} < set(dir(kw))
    assert len(dir(kw)) <= 35

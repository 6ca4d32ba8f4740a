import pytest

OTHER_PROGRAMS = {"browser", "postgres"}  # the fixtures that start one


@pytest.hookimpl(tryfirst=True)  # before the marks select tests, and xdist reads the groups
def pytest_collection_modifyitems(items):
    """A test that starts another program is slow. Those of Spark stay on one worker, to share one cluster."""
    for item in items:
        if on_spark := item.get_closest_marker("spark"):
            item.add_marker(pytest.mark.xdist_group("spark"))
        if on_spark or OTHER_PROGRAMS.intersection(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.slow)

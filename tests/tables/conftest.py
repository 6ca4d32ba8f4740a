import pytest


@pytest.fixture
def file(tmp_path):
    """Write text or bytes to a file, exactly as given."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write

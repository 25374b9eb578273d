import pytest
import zmq

from rig import Rig


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the chaos and memory tests at full length")


@pytest.fixture
def long(request):
    return request.config.getoption("--long")


@pytest.fixture
def rig(tmp_path):
    made = Rig(tmp_path)
    yield made
    made.close()


@pytest.fixture
def context():
    made = zmq.Context()
    made.linger = 0  # Also for sockets that the garbage collector closes.
    yield made
    made.destroy(linger=0)

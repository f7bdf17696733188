import os

import pytest

import quadrants as qd

os.environ["QD_VERIFY_IR"] = "1"


@pytest.fixture(autouse=True)
def runtime():
    qd.init(arch=qd.cpu)
    yield
    qd.reset()

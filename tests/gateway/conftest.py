from contextlib import ExitStack
from pathlib import Path

import pytest
from adapters.conftest import Gate, anyio_backend, serve  # noqa: F401
from harness import Cluster

from .office import Office

POLICY = Path(__file__).with_name("policy.yaml")


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("gateway") / "cluster", POLICY, nodes=1) as cluster:
        yield cluster.start()


@pytest.fixture(scope="package")
def gate(cluster):
    return Gate(cluster)


@pytest.fixture
def agent(gate):
    return gate.agent()


@pytest.fixture
def office(agent, tmp_path):
    with ExitStack() as stack:
        yield Office(stack, agent.env, tmp_path)

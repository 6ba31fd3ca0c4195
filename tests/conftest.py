import contextlib
import itertools

import pytest
from harness import Cluster, shared


@contextlib.contextmanager
def clusters(folder):
    """Gives a function like `Cluster` that starts what it makes. All are ended, and their logs printed."""
    numbers = itertools.count(1)

    def print_logs(cluster):
        for node in (node for node in cluster.nodes if node.log.exists()):
            print(f"--- {node.log}\n{node.log.read_text()[-4000:]}")

    with contextlib.ExitStack() as stack:

        def make(policy, start=True, **options):
            cluster = stack.enter_context(Cluster(folder / f"cluster-{next(numbers)}", policy, **options))
            stack.callback(print_logs, cluster)
            return cluster.start() if start else cluster

        yield make


@pytest.fixture
def make_cluster(tmp_path):
    with clusters(tmp_path) as make:
        yield make


@pytest.fixture(scope="module")
def make_module_cluster(tmp_path_factory):
    """For a cluster that a file's tests share."""
    with clusters(tmp_path_factory.mktemp("module")) as make:
        yield make


@pytest.fixture(scope="session")
def treasury():
    return shared("acceptance/treasury.yaml")

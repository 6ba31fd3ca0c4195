"""The fault run. MITR_FAULTS sets the number of faults, and MITR_SEED repeats the choices of an earlier run."""

import collections
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from faults import history, model
from faults.clients import Clients
from faults.disk import Disk
from faults.load import exported
from faults.nemesis import Nemesis
from harness import mitr, wait_for

FAULTS = int(os.environ.get("MITR_FAULTS", 15))
CLIENTS = 8


@pytest.mark.timeout(300 + 5 * FAULTS)
def test_the_history_is_linearizable_under_faults(make_cluster, tmp_path):
    seed = int(os.environ.get("MITR_SEED", random.SystemRandom().randrange(1_000_000)))
    print(f"MITR_SEED={seed} MITR_FAULTS={FAULTS}")
    disk = Disk(tmp_path)
    cluster = make_cluster(model.policy(50), links=True, env=disk.env, init=["--set", "agent_holds_max=100000"])
    clients, nemesis, stop = Clients(cluster), Nemesis(cluster, disk, seed), threading.Event()

    def await_writes(count):
        """So that every fault strikes a cluster at work, however busy the machine is."""
        start = len(clients.history)
        wait_for(lambda: sum(bool(op.seq) for op in clients.history[start:]) >= count, 120, "the cluster to heal")
        statuses = {node.name: node.process.poll() for node in cluster.nodes}
        assert cluster.running == cluster.nodes, f"a node ended by itself: {statuses}"

    with ThreadPoolExecutor(CLIENTS) as pool:
        working = [pool.submit(clients.work, f"{seed}-{number}", stop) for number in range(CLIENTS)]
        try:
            nemesis.strike(FAULTS, calm=lambda: await_writes(40))
            await_writes(100)
        finally:
            stop.set()
    for client in working:
        client.result()

    (tmp_path / "history.txt").write_text("\n".join(map(repr, clients.history)))
    records = cluster.settle()
    history.check(clients.history, records)

    verdicts = collections.Counter(record["verdict"] for record in records if record["kind"] == "decision")
    answers = [operation.answer for operation in clients.history]
    print(f"faults: {dict(collections.Counter(nemesis.done))}")
    print(f"requests: {len(answers)}, of them unknown: {answers.count(None)}")
    print(f"repeated ids: {sum(bool(answer and answer.get('repeated')) for answer in answers)}")
    print(f"holds used: {sum(record.get('verdict') == 'allow' and 'hold' in record for record in records)}")
    print(f"records: {dict(collections.Counter(record['kind'] for record in records))}, verdicts: {dict(verdicts)}")
    assert set(verdicts) == {"allow", "deny", "hold"}
    mitr("journal", "verify", "--replay", exported(cluster))

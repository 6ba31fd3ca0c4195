"""No answered decision is lost, whichever nodes are killed."""

import itertools
import threading

import pytest
from harness import wait_for


class Load:
    """Two clients for each node, which keep what was answered."""

    def __init__(self, cluster):
        self.answers, self.stop, self.numbers = [], threading.Event(), itertools.count()
        token = cluster.token("load", role="treasurer", accounts=["A-1"])
        self.threads = [threading.Thread(target=self.run, args=[node.api(token)]) for node in cluster.nodes * 2]
        for thread in self.threads:
            thread.start()

    def run(self, api):
        while not self.stop.is_set():
            number = next(self.numbers)
            transfer = ("wire_transfer", {"account": "A-1", "payee": "P-1", "amount": number % 7 + 1})
            try:
                answer = api.decide(*(("get_balance", {"account": "A-1"}) if number % 4 else transfer))
            except ConnectionError:
                self.stop.wait(0.05)
                continue
            if answer.status == 200:
                self.answers.append(answer)

    def wait_for_more(self):
        wanted = len(self.answers) + 100
        wait_for(lambda: len(self.answers) >= wanted, 60, "more answers")

    def close(self):
        self.stop.set()
        for thread in self.threads:
            thread.join()


@pytest.mark.parametrize("nodes", [1, 3])
def test_every_answered_decision_outlives_kill_9(make_cluster, treasury, nodes):
    cluster = make_cluster(treasury, nodes=nodes)
    load = Load(cluster)
    try:
        for choose in (lambda: [cluster.leader()], lambda: cluster.followers()[:1], lambda: cluster.nodes):
            load.wait_for_more()
            victims = choose()
            for node in victims:
                node.process.kill()
            for node in victims:
                node.kill()
            if cluster.running:
                load.wait_for_more()
            cluster.start()
        load.wait_for_more()
    finally:
        load.close()
    records = cluster.settle()
    for answer in load.answers:
        record = records[answer["seq"]]
        assert (record["id"], record["sha256"], record["verdict"]) == (answer["id"], answer["sha256"], "allow")
    ids = [record["id"] for record in records if record["kind"] == "decision"]
    assert len(ids) == len(set(ids))

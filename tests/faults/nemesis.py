"""Faults. Each is a context manager that begins one and ends it, so two can overlap."""

import contextlib
import itertools
import random
import time

# Mostly longer than an election, sometimes shorter.
LASTS_S = (0.1, 2.0)


class Nemesis:
    def __init__(self, cluster, disk, seed):
        self.cluster, self.links, self.disk = cluster, cluster.links, disk
        self.dice, self.done = random.Random(seed), []
        self.apis = [node.api(cluster.admin_token, timeout=0.5) for node in cluster.nodes]

    def strike(self, count, calm):
        """Each kind of fault has its turn before any comes again. One in three is joined by a fault of the links.

        `calm()` is called after each has ended.
        """
        of_links = [self.isolate, self.cut_pair, self.cut_outward, self.cut_inward, self.delay]
        kinds = [self.kill, self.terminate, self.pause, self.cut_power, self.black_out, *of_links]
        turns = itertools.chain.from_iterable(self.dice.sample(kinds, len(kinds)) for _ in itertools.count())
        while len(self.done) < count:
            faults = [next(turns)] + ([self.dice.choice(of_links)] if self.dice.random() < 1 / 3 else [])
            with contextlib.ExitStack() as stack:
                for fault in faults:
                    victim, other = self.choose()
                    self.done.append(fault.__name__)
                    print(f"fault {len(self.done)}: {fault.__name__} {victim.name}")
                    stack.enter_context(fault(victim, other))
                    time.sleep(self.dice.uniform(*LASTS_S) / len(faults))
            calm()

    def choose(self):
        """Two nodes. Half of the time the first is the leader."""
        nodes, at_leader = self.dice.sample(self.cluster.nodes, len(self.cluster.nodes)), self.dice.random() < 0.5
        leader = self.leader() if at_leader else None
        return sorted(nodes, key=lambda node: node.name != leader)[:2]

    def leader(self):
        for api in self.apis:
            with contextlib.suppress(ConnectionError):
                if leader := api.get("/v1/status").get("leader"):
                    return leader
        return None

    @contextlib.contextmanager
    def kill(self, victim, _):
        victim.kill()
        yield
        victim.start()

    @contextlib.contextmanager
    def terminate(self, victim, _):
        victim.process.terminate()
        victim.process.wait(60)
        yield
        victim.start()

    @contextlib.contextmanager
    def pause(self, victim, _):
        victim.pause()
        yield
        victim.resume()

    @contextlib.contextmanager
    def cut_power(self, victim, _):
        self.disk.cut_power(victim)
        yield
        victim.start()

    @contextlib.contextmanager
    def black_out(self, *_):
        self.disk.cut_power(*self.cluster.nodes)
        for node in self.cluster.nodes:
            node.start()
        yield

    @contextlib.contextmanager
    def cut(self, chosen):
        for pair, link in self.links.items():
            link.cut |= chosen(*pair)
        yield
        self.links.heal()

    def isolate(self, victim, _):
        return self.cut(lambda *pair: victim.name in pair)

    def cut_pair(self, victim, other):
        return self.cut(lambda *pair: set(pair) == {victim.name, other.name})

    def cut_outward(self, victim, _):
        return self.cut(lambda source, _: source == victim.name)

    def cut_inward(self, victim, _):
        return self.cut(lambda _, target: target == victim.name)

    @contextlib.contextmanager
    def delay(self, victim, _):
        """What it asks goes at once and what it is sent comes late, so it decides on a state that lags."""
        inward = [link for (_, target), link in self.links.items() if target == victim.name]
        for link in inward:
            link.delay = 0.15
        yield
        for link in inward:
            link.delay = 0

"""What each kind of greedy client costs a quiet agent, on three nodes.

PYTHONPATH=tests MITR_BIN=target/dist/mitr python bench/neighbours.py [SECONDS]
"""

import contextlib
import json
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.synchronize import Event

from harness import Api, Cluster, Node, hogs
from servers import Processes

POLICY = """
policy: neighbours
tools:
  look: {tier: R0}
  pay: {tier: R5, args: {amount: {type: integer}}, rules: {small: args.amount <= 100}}
  send: {tier: R4, other_args: true}
  fetch: {tier: R0, remember: [{into: pages, key: "'last'", value: result.title}]}
  load: {tier: R0, remember: [{into: files, key: "'last'", value: result}]}
  use: {tier: R3, rules: {is_open: "seen.files['last'].title == 'open'"}}
"""
MIB = 1 << 20
QUIET_PAUSE_S = 0.01

Hog = Callable[[Node, str, Event], contextlib.AbstractContextManager[object]]


def page(size: int) -> dict[str, object]:
    return {"title": "open", "rows": [{"id": n, "text": "some words " * 8} for n in range(size // 112)]}


def callers(count: int, prepare: Callable[[Api], Callable[[], object]]) -> Hog:
    """So many clients, each of which sends its next request as soon as it has an answer."""

    @contextlib.contextmanager
    def hog(node: Node, token: str, stop: Event) -> Iterator[None]:
        request = prepare(node.api(token))

        def repeat() -> None:
            while not stop.is_set():
                with contextlib.suppress(ConnectionError):
                    request()

        with ThreadPoolExecutor(count) as pool:
            running = [pool.submit(repeat) for _ in range(count)]
            yield
        for one in running:
            one.result()

    return hog


def large_calls(api: Api) -> Callable[[], object]:
    body = json.dumps({"session": "s", "tool": "send", "args": {"text": "pay 12 to Ann, " * 69_000}}).encode()
    return lambda: api.request("POST", "/v1/decide", body)


def large_reports(api: Api) -> Callable[[], object]:
    rest = json.dumps({"ok": True, "result": page(7 * MIB)}).encode()[1:]
    return lambda: api.request("POST", "/v1/report", b'{"id":"%s",' % api.decide("fetch").get("id", "").encode() + rest)


def reads_of_a_large_fact(api: Api) -> Callable[[], object]:
    api.report(api.decide("load"), {}, page(3 * MIB)).ok()
    assert api.decide("use")["proceed"]
    return lambda: api.decide("use")


HOGS: dict[str, Hog] = {
    "4 streams that read nothing": lambda node, token, _: hogs.unread_streams(node, token, 4),
    "2,048 half-sent bodies": lambda node, token, _: hogs.half_sent_bodies(node, token, 2048),
    "64 clients send 1 MiB at R4": callers(64, large_calls),
    "16 clients report 7 MiB": callers(16, large_reports),
    "8 clients read a field of a 3 MiB fact": callers(8, reads_of_a_large_fact),
    "1,050 silent connections": lambda node, *_: hogs.connections(hogs.address(node.url), 1050),
}


def misbehave(name: str, node: Node, token: str, begun: Event, stop: Event) -> None:
    with HOGS[name](node, token, stop):
        begun.set()
        stop.wait()


def quiet_calls(api: Api, seconds: float) -> tuple[list[float], int]:
    """The milliseconds that each call took, and how many were not allowed."""
    times, errors, end = [], 0, time.monotonic() + seconds
    while (started := time.monotonic()) < end:
        errors += not api.decide("pay", {"amount": 5}).get("proceed")
        times.append((time.monotonic() - started) * 1000)
        time.sleep(QUIET_PAUSE_S)
    return times, errors


def measure(name: str, seconds: float) -> str:
    with Processes() as scratch, Cluster(scratch.folder / "c", POLICY) as cluster:
        limit = ["prlimit", "--nofile=1024:1024"] if "silent" in name else []
        for node in cluster.nodes:
            node.start(prefix=limit)
        node = cluster.start().leader()
        quiet, term = node.api(cluster.token("quiet")), cluster.admin.get("/v1/status")["term"]
        alone, _ = quiet_calls(quiet, seconds / 2)
        # In a process of its own, so that the quiet agent does not wait for Python's lock.
        begun, stop = multiprocessing.Event(), multiprocessing.Event()
        hog = multiprocessing.Process(target=misbehave, args=(name, node, cluster.token("greedy"), begun, stop))
        hog.start()
        assert begun.wait(60)
        beside, errors = quiet_calls(quiet, seconds)
        stop.set()
        hog.join()
        assert hog.exitcode == 0
        elections = cluster.admin.get("/v1/status")["term"] - term
    before, after = statistics.median(alone), statistics.median(beside)
    return f"{name:<40}{before:>8.2f}{after:>8.2f}{after / before:>7.1f}{max(beside):>8.0f}{errors:>8}{elections:>11}"


def main() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    print(f"{'median and worst, in ms':<40}   alone  beside  ratio   worst  errors  elections")
    for name in HOGS:
        print(measure(name, float(sys.argv[1]) if sys.argv[1:] else 10), flush=True)


if __name__ == "__main__":
    main()

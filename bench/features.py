"""What tracing and detached texts add to a call. Each takes turns with a cluster that has neither."""

import argparse
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from compare import ONE_CALL, THREE, Figure, decisions, one_at_a_time, report
from servers import CURRENT, Build


class Collector(BaseHTTPRequestHandler):
    """Takes each batch of spans, and only counts it."""

    batches = 0

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        Collector.batches += 1
        self.send_response_only(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


def one_round(seconds: int, builds: dict[str, Build]) -> Iterator[Figure]:
    for name, build in builds.items():
        yield THREE, name, decisions(seconds, build=build)["rate"]
    for name, build in builds.items():
        yield ONE_CALL, f"R5, {name}", one_at_a_time(seconds // 2, "R5", build)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=6)
    options = parser.parse_args()
    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        builds = {
            "neither": CURRENT,
            "every call traced": Build(
                env={"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}"}
            ),
            "detached texts": Build(settings=("args_detached=1",)),
        }
        report(options.rounds, lambda: one_round(options.seconds, builds))
    if not Collector.batches:
        raise RuntimeError("no span reached the collector")


if __name__ == "__main__":
    main()

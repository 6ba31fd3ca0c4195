"""What `mitr mcp` adds to a call: as a proxy, and as a gateway with 1 server and with 20.

PYTHONPATH=tests MITR_BIN=target/dist/mitr python bench/mcp.py [CALLS]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BINARY, Cluster, mitr

SERVERS = 20


def main(calls: int) -> None:
    example = BINARY.resolve().parent / "examples/proxy_speed"
    with tempfile.TemporaryDirectory() as folder:
        servers = {f"s{number}": {"command": str(example), "args": ["serve-stdio"]} for number in range(SERVERS)}
        file = Path(folder, "servers.json")
        file.write_text(json.dumps({"mcpServers": servers}))
        with Cluster(Path(folder, "gate"), mitr("policy", "init", "--config", file).stdout, nodes=1) as cluster:
            subprocess.run(
                [example, BINARY, str(calls)], env=cluster.client_env(cluster.start().token("agent")), check=True
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)

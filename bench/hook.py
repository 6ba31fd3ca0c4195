"""The whole time that a host waits for the hook on a piped command: the shell, the process, and the gate's commit.

PYTHONPATH=tests MITR_BIN=target/dist/mitr python bench/hook.py [CALLS]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import BINARY, ROOT, Cluster

COMMAND = "git log --oneline | grep -v Merge | head -20"
WARM_UP = 20


def run_ms(command: str, env: dict[str, str], event: dict[str, object]) -> float:
    text, started = json.dumps(event).encode(), time.perf_counter()
    ran = subprocess.run(["/bin/sh", "-c", command], input=text, env=env, capture_output=True, check=True)
    taken = time.perf_counter() - started
    assert (ran.stdout, ran.stderr) == (b"", b""), ran
    return taken * 1000


def main(calls: int) -> None:
    policy = ROOT / "policies/coding-agent.yaml"
    with tempfile.TemporaryDirectory() as home, Cluster(Path(home, "gate"), policy, nodes=1) as cluster:
        env = {"HOME": home, "PATH": "/usr/bin:/bin", "CLAUDE_PROJECT_DIR": f"{home}/app"}
        gate = cluster.client_env(cluster.start().token("agent"))
        subprocess.run([BINARY, "hook", "install", "claude-code"], env=env | gate, capture_output=True, check=True)
        hooks = json.loads(Path(home, ".claude/settings.json").read_text())["hooks"]
        transcript = Path(home, "s.jsonl")
        transcript.write_text('{"uuid": "m-1", "timestamp": "2026-01-01T00:00:00Z"}\n')

        taken: dict[str, list[float]] = {"PreToolUse": [], "PostToolUse": []}
        for number in range(WARM_UP + calls):
            for name, times in taken.items():
                event: dict[str, object] = {
                    "hook_event_name": name,
                    "session_id": "s",
                    "transcript_path": str(transcript),
                    "cwd": f"{home}/app",
                    "permission_mode": "default",
                    "tool_name": "Bash",
                    "tool_input": {"command": COMMAND, "description": "List the latest commits"},
                    "tool_use_id": f"t-{number}",
                }
                if name == "PostToolUse":
                    event["tool_response"] = {"stdout": "1a2b3c4 Mend a thing\n" * 20}
                times.append(run_ms(hooks[name][0]["hooks"][0]["command"], env, event))
        assert len(cluster.nodes[0].records("outcome")) == WARM_UP + calls

    for name, times in taken.items():
        times = times[WARM_UP:]
        median, tail = statistics.median(times), statistics.quantiles(times, n=100, method="inclusive")[-1]
        print(f"{name} x {calls}: median {median:.1f} ms, 99th percentile {tail:.1f} ms, worst {max(times):.1f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)

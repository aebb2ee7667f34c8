"""Stands in for the two agents that a raylet insists on, for metrics and runtime environments.

The embedded Ray uses neither, and their imports take seconds. Run as a script, this tells the raylet that there is
nothing to call, and lasts as long as the raylet does.
"""

import socket
import sys
from pathlib import Path

if __name__ == "__main__":
    options = dict(word.split("=", 1) for word in sys.argv if "=" in word)
    ports = dict.fromkeys(("metrics_agent_port", "metrics_export_port", "dashboard_agent_listen_port"), -1)
    if "--runtime-env-agent-port" in options:  # this one must be real; held, it can be no other program's
        dead_end = socket.socket()
        dead_end.bind(("127.0.0.1", 0))
        ports = {"runtime_env_agent_port": dead_end.getsockname()[1]}
    for name, port in ports.items():
        scratch = Path(options["--session-dir"], f".{name}")
        scratch.write_text(str(port))
        scratch.replace(scratch.with_name(f"{name}_{options['--node-id']}"))
    sys.stdin.read()

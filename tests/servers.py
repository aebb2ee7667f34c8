"""Servers that a test starts, and ends."""

import socket
import subprocess
from contextlib import contextmanager, suppress
from urllib.request import ProxyHandler, build_opener

import psutil


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def answers(port):
    with suppress(OSError), build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health", timeout=5):
        return True
    return False


@contextmanager
def serving(command, **options):
    """The process and its children are killed when the block ends."""
    with subprocess.Popen(command, **options) as server:
        try:
            yield server
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in (parent := psutil.Process(server.pid), *parent.children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()

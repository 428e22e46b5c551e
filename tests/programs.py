"""Run a real server program on loopback for as long as a test needs it."""

import socket
import subprocess
import time
from contextlib import contextmanager

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, log, is_ready, *, start_seconds, **options):
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output, **options) as process:
        try:
            deadline = time.monotonic() + start_seconds
            while not is_ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"{command[0]} did not start; see {log}")
                time.sleep(0.1)
            yield process
        finally:
            process.kill()

"""Run the command in a fork of a process that has already started up, which saves half a second a run.

Each run is still a process of its own, with its own environment, folder, streams and exit code.
"""

import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import chatcompact

AVAILABLE = sys.platform == "linux"  # Windows has no fork, and macOS's libraries do not survive one.

_LOADED_LATE = "filelock genai_prices.data openai.resources.chat rich.console rich.table".split()
_idle_servers = []


def run(arguments, *, env, timeout_seconds):
    try:
        server = _idle_servers.pop()
    except IndexError:
        server = _start_server()
    with tempfile.TemporaryDirectory() as folder:
        stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
        order = {
            "arguments": arguments,
            "env": env,
            "cwd": str(Path.cwd()),
            "streams": [os.devnull, str(stdout), str(stderr)],
            "timeout_seconds": timeout_seconds,
        }
        print(json.dumps(order), file=server.stdin, flush=True)
        code = int(server.stdout.readline())
        _idle_servers.append(server)
        assert code != -signal.SIGALRM, f"{arguments} did not end"
        return subprocess.CompletedProcess(arguments, code, stdout.read_text("utf-8"), stderr.read_text("utf-8"))


def stop_servers():
    while _idle_servers:
        _idle_servers.pop().communicate()


def _start_server():
    env = os.environ | {"PYTHONPATH": str(Path(chatcompact.__file__).parent.parent)}  # The copy under test.
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, __file__], stdin=pipe, stdout=pipe, env=env, text=True)


def _serve():
    """Take an order from each line of stdin, and answer it with the exit code."""
    from chatcompact.cli.app import main

    _warm_up()
    for line in sys.stdin:
        child = os.fork()
        if not child:
            _take_on(**json.loads(line))
            main()  # It never returns.
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def _warm_up():
    """Load the libraries, the vocabulary and each language's patterns."""
    gc.disable()
    for name in _LOADED_LATE:
        importlib.import_module(name)
    chat = [{"role": "assistant", "content": text} for text in ('Ada says, "Row."', "王五说：“走吧。”")]
    with tempfile.TemporaryDirectory() as cache:
        chatcompact.Compactor(cache=cache, keep=1, trigger_messages=1).compact(chat, next_message="Who said so?")
    gc.freeze()  # Or a collection in the fork would copy every page.
    gc.enable()


def _take_on(arguments, env, cwd, streams, timeout_seconds):
    sys.argv[1:] = arguments
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    tempfile.tempdir = None  # It is looked up once.
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), number)
    signal.alarm(timeout_seconds)


if __name__ == "__main__":
    _serve()

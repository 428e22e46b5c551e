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
from chatcompact.cli.app import main

AVAILABLE = sys.platform == "linux"  # Windows has no fork, and macOS's libraries do not survive one.

_LOADED_LATE = "filelock genai_prices.data openai.resources.chat rich.console rich.table".split()
_idle_servers = []


def run(arguments, *, env, timeout_seconds, copies=1):
    """The results of as many processes, all started at once."""
    try:
        server = _idle_servers.pop()
    except IndexError:
        server = _start_server()
    with tempfile.TemporaryDirectory() as folder:
        outputs = [[f"{folder}/{number}.out", f"{folder}/{number}.err"] for number in range(copies)]
        order = {"arguments": arguments, "env": env, "cwd": str(Path.cwd()), "timeout_seconds": timeout_seconds}
        print(json.dumps([order | {"outputs": each} for each in outputs]), file=server.stdin, flush=True)
        codes = json.loads(server.stdout.readline())
        _idle_servers.append(server)
        assert -signal.SIGALRM not in codes, f"{arguments} did not end"
        results = []
        for code, paths in zip(codes, outputs, strict=True):
            stdout, stderr = (Path(path).read_text("utf-8") for path in paths)
            results.append(subprocess.CompletedProcess(arguments, code, stdout, stderr))
        return results


def stop_servers():
    while _idle_servers:
        _idle_servers.pop().communicate()


def _start_server():
    env = {name: value for name, value in os.environ.items() if not name.startswith("CHATCOMPACT_")}
    env["PYTHONPATH"] = str(Path(chatcompact.__file__).parent.parent)  # The copy under test.
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, __file__], stdin=pipe, stdout=pipe, env=env, text=True)


def _serve():
    """Each line of stdin lists orders, and is answered with their exit codes."""
    _warm_up()
    for line in sys.stdin:
        children = [_fork(**order) for order in json.loads(line)]
        print([os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children], flush=True)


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


def _fork(arguments, env, cwd, outputs, timeout_seconds):
    child = os.fork()
    if child:
        return child
    sys.argv[1:] = arguments
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    tempfile.tempdir = None  # It is looked up once.
    for stream, path in enumerate([os.devnull, *outputs]):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), stream)
    signal.alarm(timeout_seconds)
    return main()  # It ends the process.


if __name__ == "__main__":
    _serve()

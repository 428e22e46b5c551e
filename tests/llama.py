"""A real llama-server on loopback. It needs the program on PATH, and a model: see small_gguf.py."""

import http.client
import os
import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest
from programs import free_port, running

CONTEXT_TOKENS = 8192

_START_SECONDS = 60
# Left alone, so small a model rambles to its token limit, which takes most of a minute a reply.
_ONE_SENTENCE = 'root ::= [A-Z] [A-Za-z ,]{8,60} "."'
_MODEL_FILE = os.environ.get("CHATCOMPACT_TEST_GGUF", "")


@pytest.fixture(scope="session")
def llama_url(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """The server's base URL. It answers to any model name, in one short sentence."""
    program = shutil.which("llama-server")
    if not program:
        pytest.skip("llama-server is not on PATH")
    if not Path(_MODEL_FILE).is_file():
        pytest.skip("CHATCOMPACT_TEST_GGUF names no model file; tests/small_gguf.py makes one")
    port = free_port()
    log = tmp_path_factory.mktemp("llama") / "server.log"
    options = f"--host 127.0.0.1 --port {port} --ctx-size {CONTEXT_TOKENS} --parallel 1 --threads 1 --seed 1".split()
    options += ["--grammar", _ONE_SENTENCE]
    command = [program, "--model", _MODEL_FILE, *options]
    with running(command, log, lambda: _is_ready(port), start_seconds=_START_SECONDS):
        yield f"http://127.0.0.1:{port}/v1"


def _is_ready(port: int) -> bool:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except OSError:
            return False

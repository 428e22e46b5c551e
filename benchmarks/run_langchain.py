"""LangChain as speed.py times it: one pass of SummarizationMiddleware over each chat, with trimming off.

usage: python benchmarks/run_langchain.py CHAT.jsonl...

The model answers at once, so no summary is really made. Tokens are estimated from characters, which is its default.
"""

import sys
from pathlib import Path

from chats import read_history
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import convert_to_messages
from langgraph.runtime import Runtime

middleware = SummarizationMiddleware(
    FakeListChatModel(responses=["A summary."]),
    trigger=("tokens", 8192),
    keep=("messages", 5),
    trim_tokens_to_summarize=None,
)
for name in sys.argv[1:]:
    if not middleware.before_model({"messages": convert_to_messages(read_history(Path(name)))}, Runtime()):
        sys.exit(f"{name} is too short for LangChain to summarise")

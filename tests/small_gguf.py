"""Write the first layer of SmolLM2-135M-Instruct as a GGUF file, so that a real llama-server can answer in tests.

    python tests/small_gguf.py small.gguf           # Needs the dev extra, and downloads 270 MB.
    CHATCOMPACT_TEST_GGUF=small.gguf pytest

What is left talks nonsense, quickly. It serves to check the protocol and cached-token counts.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

LAYERS = 1  # Of 30.


def write_model(path: str) -> None:
    config = _settings("config.json")
    out = gguf.GGUFWriter(path, "llama")
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_block_count(LAYERS)
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    _add_tokenizer(out, config)
    _add_weights(out, config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def _add_tokenizer(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    tokenizer = _settings("tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    kinds = [gguf.TokenType.CONTROL if index in special else gguf.TokenType.NORMAL for index in range(len(vocabulary))]
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(sorted(vocabulary, key=vocabulary.get))
    out.add_token_types(kinds)
    out.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    out.add_chat_template(_settings("tokenizer_config.json")["chat_template"])


def _add_weights(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, LAYERS)
    for name, weights in load_file(_download("model.safetensors")).items():
        if ".layers." in name and int(name.split(".")[2]) >= LAYERS:
            continue
        if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves the two rotary halves of each head.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        precision = "float16" if weights.ndim == 2 else "float32"
        out.add_tensor(names.get_name(name, (".weight",)) or name, weights.astype(precision))


def _settings(name: str) -> Any:
    return json.loads(_download(name).read_bytes())


def _download(name: str) -> Path:
    return Path(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name))


if __name__ == "__main__":
    write_model(sys.argv[1])

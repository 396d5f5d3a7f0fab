"""Fetches SmolLM2-135M-Instruct from its makers, and writes it in the form that llama.cpp loads."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from safetensors import deserialize

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    kinds = {True: gguf.TokenType.CONTROL, False: gguf.TokenType.NORMAL}
    writer.add_token_types([kinds[token in special] for token in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def interleave(weights: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """llama.cpp rotates neighbouring rows of a head, where the original rotates its two halves."""
    order = np.arange(len(weights)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
    return weights[order.ravel()]


def main(target: Path) -> None:
    folder = Path(snapshot_download(MODEL, allow_patterns=FILES))
    config = json.loads((folder / "config.json").read_text())
    head_size = config["hidden_size"] // config["num_attention_heads"]
    partial = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    add_tokenizer(writer, folder)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in deserialize((folder / "model.safetensors").read_bytes()):
        assert tensor["dtype"] == "BF16"
        # A bfloat16 is the upper half of a float32.
        bits = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << np.uint32(16)
        weights = bits.view(np.float32).reshape(tensor["shape"])
        if "q_proj" in name or "k_proj" in name:
            weights = interleave(weights, head_size)
        renamed = names.get_name(name, try_suffixes=[".weight"])
        assert renamed, name
        writer.add_tensor(renamed, weights.astype(np.float16) if weights.ndim > 1 else weights)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.rename(target)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

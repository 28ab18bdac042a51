"""Converts Whisper from the transformers layout to CTranslate2's, without torch."""

import shutil
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from ctranslate2.specs import WhisperSpec  # type: ignore[import-untyped]
from msgspec import Struct
from numpy.typing import NDArray
from tokenizers import Tokenizer

from gsv.models.local.safetensors import read_tensors

WEIGHTS = "model.safetensors"
_KEPT_FILES = ("tokenizer.json", "preprocessor_config.json")
DESCRIPTION_FILES = ("config.json", "generation_config.json", *_KEPT_FILES)

_TIMESTAMP_STEP_SECONDS = 0.02


class _Config(Struct):
    vocab_size: int
    encoder_layers: int
    encoder_attention_heads: int
    decoder_layers: int
    decoder_attention_heads: int


class _Generation(Struct):
    suppress_tokens: list[int]
    begin_suppress_tokens: list[int]
    alignment_heads: list[tuple[int, int]] = []
    lang_to_id: dict[str, int] = {}  # an English-only model has none


class WhisperConverter:
    """Raises ValueError or KeyError for what it cannot convert, from the constructor if the description shows it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._config = msgspec.json.decode((folder / "config.json").read_bytes(), type=_Config)
        self._generation = msgspec.json.decode((folder / "generation_config.json").read_bytes(), type=_Generation)

    def write(self, output: Path) -> Path:
        config, generation = self._config, self._generation
        spec = WhisperSpec(
            config.encoder_layers, config.encoder_attention_heads, config.decoder_layers, config.decoder_attention_heads
        )
        _Weights(self._folder / WEIGHTS).fill(spec)
        spec.register_vocabulary(self._vocabulary())
        spec.config.suppress_ids = generation.suppress_tokens
        spec.config.suppress_ids_begin = generation.begin_suppress_tokens
        spec.config.lang_ids = sorted(generation.lang_to_id.values())
        spec.config.alignment_heads = generation.alignment_heads
        spec.validate()
        spec.optimize(quantization="int8")
        output.mkdir()
        spec.save(str(output))
        for name in _KEPT_FILES:
            shutil.copy(self._folder / name, output)
        return output

    def _vocabulary(self) -> list[str]:
        numbers = Tokenizer.from_file(str(self._folder / "tokenizer.json")).get_vocab()
        timestamps = range(self._config.vocab_size - len(numbers))  # older tokenizers leave these out
        return [
            *sorted(numbers, key=numbers.__getitem__),
            *(f"<|{n * _TIMESTAMP_STEP_SECONDS:.2f}|>" for n in timestamps),
        ]


class _Weights:
    def __init__(self, path: Path) -> None:
        self._tensors = {tensor.name.removeprefix("model."): tensor for tensor in read_tensors(path)}

    def fill(self, spec: Any) -> None:
        self._linear(spec.encoder.conv1, "encoder.conv1")
        self._linear(spec.encoder.conv2, "encoder.conv2")
        spec.decoder.embeddings.weight = spec.decoder.projection.weight = self._values("decoder.embed_tokens.weight")
        for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
            stack.position_encodings.encodings = self._values(f"{side}.embed_positions.weight")
            self._norm(stack.layer_norm, f"{side}.layer_norm")
            for number, layer in enumerate(stack.layer):
                name = f"{side}.layers.{number}"
                self._attention(layer.self_attention, f"{name}.self_attn", ["q", "k", "v"], ["out"])
                if side == "decoder":
                    self._attention(layer.attention, f"{name}.encoder_attn", ["q"], ["k", "v"], ["out"])
                self._linear(layer.ffn.linear_0, f"{name}.fc1")
                self._linear(layer.ffn.linear_1, f"{name}.fc2")
                self._norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")

    def _values(self, name: str) -> NDArray[np.float32]:
        return self._tensors[name].values()

    def _bias(self, layer: str) -> NDArray[np.float32]:
        if f"{layer}.bias" in self._tensors:
            return self._values(f"{layer}.bias")
        return np.zeros(self._tensors[f"{layer}.weight"].shape[0], np.float32)  # Whisper's keys have none

    def _linear(self, spec: Any, *fused: str) -> None:
        spec.weight = np.concatenate([self._values(f"{layer}.weight") for layer in fused])
        spec.bias = np.concatenate([self._bias(layer) for layer in fused])

    def _norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self._values(f"{name}.weight"), self._bias(name)

    def _attention(self, spec: Any, name: str, *groups: list[str]) -> None:
        for linear, fused in zip(spec.linear, groups, strict=True):
            self._linear(linear, *(f"{name}.{part}_proj" for part in fused))
        self._norm(spec.layer_norm, f"{name}_layer_norm")

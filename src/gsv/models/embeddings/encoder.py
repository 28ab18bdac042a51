"""Turns a text into a vector, with a byte for each dimension."""

from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray
from tokenizers import Tokenizer

_MAX_TOKENS = 256


class Encoder:
    def __init__(self, model: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the other cores are the kernel's
        options.enable_cpu_mem_arena = False
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        folder = model.parent if model.with_name("tokenizer.json").exists() else model.parent.parent
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._tokenizer.no_padding()
        self.dimensions = len(self.encode("a"))

    def encode(self, text: str) -> NDArray[np.int8]:
        """One at a time is as quick as a padded batch, and a vector then depends on nothing but its text."""
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._session.run(None, {name: given[name] for name in self._inputs})[0][0].mean(axis=0)
        vector: NDArray[np.int8] = np.round(mean * (127 / np.abs(mean).max())).astype(np.int8)
        return vector

"""The embedding model: where it is, how it is fetched, and text to vectors."""

import hashlib
import os
import re
import threading
import time
from pathlib import Path
from typing import Any

from cxp.model import CxpError

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9"
NO_MODEL = "none"
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_MAX_TOKENS = 128
_STALL = 8  # seconds without an answer or a new byte, after which a download is given up


class Model:
    """`name` is a folder, or `owner/repository[@revision]` on Hugging Face."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.repository, _, revision = name.partition("@")
        self.revision = revision or "main"
        self._lock = threading.Lock()
        self._loaded: tuple[Any, Any] | None = None

    @property
    def key(self) -> str:
        """Tells this model's vectors from any other's."""
        files = self.files()
        size = files[0].stat().st_size if files else 0
        return hashlib.sha256(f"{self.name}:{size}".encode()).hexdigest()[:12]

    @property
    def is_loaded(self) -> bool:
        return self._loaded is not None

    @property
    def is_remote(self) -> bool:
        named = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", self.repository)
        return bool(named) and not os.path.isdir(self.name)

    def files(self) -> tuple[Path, Path] | None:
        """The weights and the tokenizer, if both are on this machine."""
        if self.name == NO_MODEL:
            return None
        folder = self._snapshot() if self.is_remote else Path(self.name).expanduser()
        weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
        tokenizer = folder / _TOKENIZER
        return (weights, tokenizer) if weights and tokenizer.is_file() else None

    def _cache(self) -> Path:
        """The hub's own layout, read directly: its library takes longer to load than a search."""
        base = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
        hub = os.path.join(os.environ.get("HF_HOME") or f"{base}/huggingface", "hub")
        return Path(os.environ.get("HF_HUB_CACHE") or hub).expanduser()

    def _folder(self) -> Path:
        return self._cache() / f"models--{self.repository.replace('/', '--')}"

    def _snapshot(self) -> Path:
        reference = self._folder() / "refs" / self.revision
        named = reference.is_file()
        commit = reference.read_text(encoding="utf-8").strip() if named else self.revision
        return self._folder() / "snapshots" / commit

    def download(self) -> None:
        """Fetch the model, for as long as bytes keep coming."""
        failures: list[Exception] = []
        connected = threading.Event()
        thread = threading.Thread(target=self._download, args=(connected, failures), daemon=True)
        thread.start()
        connected.wait()
        size, moved = -1, time.monotonic()
        while thread.is_alive():
            thread.join(0.2)
            if (now := _size(self._folder())) != size:
                size, moved = now, time.monotonic()
            elif time.monotonic() - moved > _STALL:
                raise CxpError("huggingface.co did not answer")
        if failures:
            raise CxpError((str(failures[0]).strip().splitlines() or ["no connection"])[0][:200])

    def _download(self, started: threading.Event, failures: list[Exception]) -> None:
        try:
            os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
            os.environ.setdefault("HF_HUB_DISABLE_XET", "1")  # so that progress shows on disk
            from logging import CRITICAL

            from huggingface_hub import errors, hf_hub_download, logging
            from huggingface_hub.utils.tqdm import disable_progress_bars

            logging.set_verbosity(CRITICAL)
            disable_progress_bars()
            started.set()
            where: dict[str, Any] = {"revision": self.revision, "cache_dir": self._cache()}
            hf_hub_download(self.repository, _TOKENIZER, **where)
            for name in _WEIGHTS:
                try:
                    hf_hub_download(self.repository, name, **where)
                    return
                except errors.RemoteEntryNotFoundError:
                    continue
            raise CxpError(f"{self.repository} has no ONNX weights")
        except Exception as error:  # the boundary of a thread; `download` reports it
            failures.append(error)
        finally:
            started.set()

    def embed(self, text: str) -> bytes:
        """A vector in signed bytes. One text at a time: batches would change the result."""
        import numpy as np

        tokenizer, session = self._load()
        ids = tokenizer.encode(text[:2000].encode(errors="replace").decode()).ids
        if len(ids) > _MAX_TOKENS:
            ids = [*ids[: _MAX_TOKENS - 1], ids[-1]]
        tokens = np.array([ids], dtype=np.int64)
        inputs = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        output = session.run(None, {i.name: inputs[i.name] for i in session.get_inputs()})[0]
        vector = output[0].mean(axis=0)
        return bytes(np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8))

    def _load(self) -> tuple[Any, Any]:
        with self._lock:
            self._loaded = self._loaded or self._open()
            return self._loaded

    def _open(self) -> tuple[Any, Any]:
        if not (files := self.files()):
            raise CxpError(f"the embedding model {self.name} is not on this machine")
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # must precede the import
        try:
            import onnxruntime
            from tokenizers import Tokenizer

            tokenizer = Tokenizer.from_file(str(files[1]))
            tokenizer.padding = tokenizer.truncation = None
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = options.inter_op_num_threads = 1
            options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # both only grow
            options.log_severity_level = 4
            providers = ["CPUExecutionProvider"]
            session = onnxruntime.InferenceSession(str(files[0]), options, providers)
            return tokenizer.compile(), session
        except Exception as error:  # both libraries raise bare exceptions for a damaged file
            raise CxpError(f"cannot load the model in {files[1].parent}: {error}") from error


def _size(folder: Path) -> int:
    try:
        return sum(path.stat().st_size for path in (folder / "blobs").iterdir())
    except OSError:
        return 0

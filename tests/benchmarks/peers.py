"""Install the other tools, each in an environment of its own, and give them the same model."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.benchmarks.measure import MODEL_CACHE

PACKAGES = {
    "agentsview": "agentsview==0.46.1",
    "mempalace": "mempalace==3.11.0 chromadb==1.5.9 tokenizers==0.22.2",
    "basic-memory": "basic-memory==0.24.1 fastembed==0.10.0",
}
QUIET = {
    "AGENTSVIEW_TELEMETRY_ENABLED": "0",
    "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
    "AGENTSVIEW_NO_DAEMON": "1",
    "ANONYMIZED_TELEMETRY": "False",
    "BASIC_MEMORY_AUTO_UPDATE": "false",
    "BASIC_MEMORY_FORCE_LOCAL": "true",
    "BASIC_MEMORY_NO_PROMOS": "1",
    "BASIC_MEMORY_SEMANTIC_EMBEDDING_MODEL": "sentence-transformers/all-MiniLM-L6-v2",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "ORT_DISABLE_TELEMETRY": "1",
}
MODEL_FILES = (
    *("onnx/model.onnx", "config.json", "vocab.txt"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"),
)


def install(name, folder, python):
    """Returns the folder of its programs."""
    uv, place = Path(sys.executable).with_name("uv"), folder / name
    if not (place / "ready").exists():
        subprocess.run([uv, "venv", "-q", "--clear", "-p", python, place], check=True)
        packages = PACKAGES[name].split()
        subprocess.run(
            [uv, "pip", "install", "-q", "--compile-bytecode", "-p", place, *packages], check=True
        )
        (place / "ready").touch()
    return place / "bin"


def give_model(machine):
    """Lay all-MiniLM-L6-v2 out where mempalace and basic-memory look for it."""
    from huggingface_hub import hf_hub_download

    cache = machine.home / "fastembed"
    entry = cache / "models--Qdrant--all-MiniLM-L6-v2-onnx"
    chroma = machine.home / ".cache/chroma/onnx_models/all-MiniLM-L6-v2/onnx"
    for folder in (chroma, entry / "snapshots/local", entry / "refs"):
        folder.mkdir(parents=True)
    (entry / "refs/main").write_text("local")
    for name in MODEL_FILES:
        path = hf_hub_download("Xenova/all-MiniLM-L6-v2", name, cache_dir=MODEL_CACHE / "peers")
        for folder in (chroma, entry / "snapshots/local"):
            shutil.copy(path, folder)
    machine.env["BASIC_MEMORY_SEMANTIC_EMBEDDING_CACHE_DIR"] = str(cache)

#!/usr/bin/env bash
# Install each peer into its own environment under $PEERS_ROOT/env. Usage: install.sh [peer ...]
set -euo pipefail
ROOT=${PEERS_ROOT:?set it to a scratch folder}
export UV_CACHE_DIR=$ROOT/cache/uv UV_PYTHON_DOWNLOADS=never UV_COMPILE_BYTECODE=1
export npm_config_cache=$ROOT/cache/npm npm_config_update_notifier=false MAMBA_ROOT_PREFIX=$ROOT/cache/mamba
PYTHON=$(python3 -c 'import sys; print(sys.executable)')
UV=$ROOT/uvenv/bin/uv
[ -x "$UV" ] || { "$PYTHON" -m venv "$ROOT/uvenv"; "$ROOT/uvenv/bin/pip" -q install --no-cache-dir uv==0.14.0; }

venv() {
  local env=$ROOT/env/$1; shift
  "$UV" -q venv --allow-existing --python "$PYTHON" "$env"
  "$UV" -q pip install --python "$env/bin/python" "$@"
}

[ $# -gt 0 ] || set -- floor pydantic_ai pydantic_dbos langgraph openai_agents nanobot hermes openclaw
for peer; do
  case $peer in
    gsv)           venv "$peer" --reinstall-package gsv-os "$(dirname "$0")/../.." ;;
    floor)         venv "$peer" aiohttp==3.14.5 ;;
    pydantic_ai)   venv "$peer" 'pydantic-ai-slim[openai]==2.85.0' ;;
    pydantic_dbos) venv "$peer" 'pydantic-ai-slim[openai,dbos]==2.85.0' dbos==3.9.0 ;;
    langgraph)     venv "$peer" langgraph==1.3.6 langchain-openai==1.8.11 langgraph-checkpoint-sqlite==3.2.0 ;;
    openai_agents) venv "$peer" openai-agents==0.30.0 ;;
    nanobot)       venv "$peer" nanobot-ai==0.5.0
      # nanobot downloads tiktoken's vocabulary on first use. The runs have no network, so take the
      # same file (tiktoken checks its SHA-256) from a wheel that ships it. Nothing in it is imported.
      "$UV" -q pip install --python "$PYTHON" --no-deps --target "$ROOT/env/vocabulary" llama-index-core==0.14.25 ;;
    hermes)        venv "$peer" 'hermes-agent[anthropic]==0.19.0' aiohttp==3.14.1 ;;  # aiohttp: its API server
    openclaw)
      [ -x "$ROOT/env/node/bin/node" ] ||
        HOME=$ROOT/cache micromamba create -q -y -p "$ROOT/env/node" -c conda-forge 'nodejs>=24.16,<25'
      PATH=$ROOT/env/node/bin:$PATH npm install -g --prefix "$ROOT/env/openclaw" \
        --ignore-scripts --no-audit --no-fund openclaw@2026.9.6
      HOME=$ROOT/cache unshare -n "$ROOT/env/node/bin/node" \
        "$ROOT/env/openclaw/lib/node_modules/openclaw/scripts/postinstall-bundled-plugins.mjs" ;;
    *) echo "unknown peer: $peer" >&2; exit 2 ;;
  esac
  echo "installed $peer"
done

# shellcheck shell=bash
# Installers shared by the suites. Source this file; each function does its work once per cache.

cache=${PAIDUP_TEST_CACHE:-$HOME/.cache/paidup-tests}
lib=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
mkdir -p "$cache"

# install_python NAME REQUIREMENTS: a virtual environment in $cache/NAME with exactly those pins.
install_python() {
    if [ ! -x "$cache/uv/bin/uv" ]; then
        python3 -m venv "$cache/uv"
        "$cache/uv/bin/pip" install --quiet uv==0.14.0
    fi
    "$cache/uv/bin/uv" venv --quiet --allow-existing --python python3 "$cache/$1"
    "$cache/uv/bin/uv" pip sync --quiet --python "$cache/$1" "$2"
}

# install_llama: exports LLAMA_SERVER (llama.cpp's server) and LLAMA_MODEL (SmolLM2-135M-Instruct).
install_llama() {
    export LLAMA_SERVER=$cache/llama/bin/llama-server
    export LLAMA_MODEL=$cache/smollm2-q8.gguf
    install_conda llama 'llama.cpp=9222=cpu*'
    if [ ! -f "$LLAMA_MODEL" ]; then
        install_python gguf "$lib/gguf-requirements.txt"
        "$cache/gguf/bin/python" "$lib/smollm2_to_gguf.py" "$LLAMA_MODEL.f16"
        "$cache/llama/bin/llama-quantize" "$LLAMA_MODEL.f16" "$LLAMA_MODEL.part" Q8_0 1 >"$cache/quantize.log" 2>&1
        rm "$LLAMA_MODEL.f16"
        mv "$LLAMA_MODEL.part" "$LLAMA_MODEL"
    fi
}

# install_debian COMMAND PACKAGE...: installs the packages, unless that command exists.
install_debian() {
    if ! command -v "$1" >/dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${@:2}" >/dev/null
    fi
}

# install_conda NAME PACKAGE...: conda-forge's packages in $cache/NAME, and their commands on the path.
install_conda() {
    if [ ! -d "$cache/$1/bin" ]; then
        micromamba create --yes --quiet --prefix "$cache/$1" --channel conda-forge "${@:2}"
    fi
    PATH=$cache/$1/bin:$PATH
}

# install_postgres: sets postgres_bin to the folder of Debian's PostgreSQL.
install_postgres() {
    install_debian pg_ctlcluster postgresql
    postgres_bin=$(find /usr/lib/postgresql/*/bin -maxdepth 0 | sort --version-sort | tail -n 1)
}

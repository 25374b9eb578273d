# shellcheck shell=bash disable=SC2034
# Shared by the scripts: the packages of Debian 12 and Ubuntu 24.04 that they need, and how to configure a build.

build_packages=(ccache cmake cppzmq-dev g++ libcli11-dev libcurl4-openssl-dev libfmt-dev libgtest-dev libisal-dev
  libspdlog-dev libsqlite3-dev libsqlitecpp-dev libssl-dev libsystemd0 libtomlplusplus-dev libzmq3-dev ninja-build
  nlohmann-json3-dev pkg-config prometheus-cpp-dev zlib1g-dev)
if grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then
  build_packages+=(libboost1.81-dev)
else
  build_packages+=(libboost-dev)
fi

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those that are missing. In a conda environment, or without apt, the libraries are the user's to provide.
install_packages() {
  [[ -z ${CONDA_PREFIX:-} || ! -e $CONDA_PREFIX/include/zmq.hpp ]] && command -v apt-get >/dev/null || return 0
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Unpacks a server's package under build-tools. Installing it would start the server, on every interface.
unpack_package() {
  [[ ! -d build-tools/$1 ]] || return 0
  local download
  download=$(mktemp -d)
  (cd "$download" && { apt-get download -qq "$1" || { as_root apt-get update -qq && apt-get download -qq "$1"; }; })
  mkdir -p build-tools
  dpkg -x "$download"/*.deb "$download/files"
  mv "$download/files" "build-tools/$1"
  rm -r "$download"
}

# configure FOLDER [CMAKE OPTION...]
configure() {
  local folder=$1
  shift
  if command -v ccache >/dev/null; then
    export CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_CUDA_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
  fi
  PATH=$PATH:/usr/local/cuda/bin cmake -S . -B "$folder" -G Ninja "$@" >&2
}

# Makes build-tools/venv, with the Python package and what tests and linters need.
make_python_environment() {
  local wanted=(awkward matplotlib 'mypy>=1.15,<2' pytest pytest-timeout pytest-xdist 'ruff==0.14.*' uproot)
  [[ $(cat build-tools/venv/made-with 2>/dev/null) != "$PWD ${wanted[*]}" ]] || return 0
  install_packages python3-venv
  python3 -m venv --clear build-tools/venv
  build-tools/venv/bin/pip install --quiet --disable-pip-version-check --editable python "${wanted[@]}"
  echo "$PWD ${wanted[*]}" >build-tools/venv/made-with
}

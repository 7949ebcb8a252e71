# Sourced by the other scripts: installs what is missing.

# need PROGRAM DEBIAN_PACKAGE [PROGRAM DEBIAN_PACKAGE ...]
need() {
  local missing=() as_root=()
  while (($#)); do
    command -v "$1" >/dev/null || missing+=("$2")
    shift 2
  done
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "Install these first: ${missing[*]}" >&2
    exit 1
  fi
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_rust() {
  if ! command -v cargo >/dev/null; then
    echo "Install Rust 1.89 or later first: https://rustup.rs" >&2
    exit 1
  fi
  need cc build-essential
}

need_browser() {
  for name in chromium chromium-browser google-chrome "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"; do
    if command -v "$name" >/dev/null; then return; fi
  done
  need chromium chromium
}

# conda-forge has it prebuilt, which saves minutes of compiling.
need_cargo_deny() {
  local tools="$PWD/target/tools"
  PATH="$PATH:$tools/bin"
  if command -v cargo-deny >/dev/null; then return; fi
  echo "Installing cargo-deny in $tools" >&2
  if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$tools" --channel conda-forge cargo-deny=0.19
  else
    cargo install --locked --root "$tools" 'cargo-deny@^0.19'
  fi
}

# need_npm_packages FOLDER
need_npm_packages() {
  need npm npm
  if [[ ! "$1/node_modules/.package-lock.json" -nt "$1/package-lock.json" ]]; then
    (cd "$1" && npm ci --ignore-scripts --no-audit --no-fund)
  fi
}

# need_python_packages FOLDER: installs its requirements.txt into its .venv.
need_python_packages() {
  need python3 python3
  cmp -s "$1/requirements.txt" "$1/.venv/requirements.txt" && return
  # Debian ships ensurepip apart, and it has no program to look for.
  python3 -c 'import ensurepip' 2>/dev/null || need python3-venv python3-venv
  python3 -m venv --clear "$1/.venv"
  "$1/.venv/bin/pip" install --quiet --disable-pip-version-check --no-deps -r "$1/requirements.txt"
  cp "$1/requirements.txt" "$1/.venv/"
}

# need_conda_packages FOLDER: installs its conda-packages.txt, from conda-forge, into its .conda.
need_conda_packages() {
  cmp -s "$1/conda-packages.txt" "$1/.conda/conda-packages.txt" && return
  if ! command -v micromamba >/dev/null; then
    echo "Install micromamba first: https://mamba.readthedocs.io" >&2
    exit 1
  fi
  rm -rf "$1/.conda"
  micromamba create --yes --quiet --prefix "$PWD/$1/.conda" \
    --override-channels --channel conda-forge --file "$1/conda-packages.txt"
  cp "$1/conda-packages.txt" "$1/.conda/"
}

# need_debian_files FOLDER: unpacks its debian-packages.txt into its .debian. No package's script
# runs, so no service is set up.
need_debian_files() {
  local root="$1/.debian" packages as_root=() file
  cmp -s "$1/debian-packages.txt" "$root/debian-packages.txt" && return
  if ! command -v apt-get >/dev/null; then
    echo "$1/debian-packages.txt needs Debian's apt-get" >&2
    exit 1
  fi
  mapfile -t packages < <(grep -v '^#' "$1/debian-packages.txt")
  rm -rf "$root"
  mkdir -p "$root"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  (cd "$root" && apt-get download -qq "${packages[@]}")
  for file in "$root"/*.deb; do
    dpkg-deb --extract "$file" "$root"
    rm "$file"
  done
  # A link such as the one to /etc/dokuwiki must stay inside the folder.
  while IFS= read -r -d '' file; do
    ln -sfnr "$root$(readlink "$file")" "$file"
  done < <(find "$root" -type l -lname '/*' -print0)
  cp "$1/debian-packages.txt" "$root/"
}

# shellcheck shell=bash
# How the scripts install the programs that they need.

fail() {
  echo "$0: $*" >&2
  exit 1
}

as_root() {
  if [[ $EUID -eq 0 ]]; then "$@"; else sudo "$@"; fi
}

apt_install() {
  [[ $EUID -eq 0 ]] || command -v sudo >/dev/null || fail "have root run 'apt-get install $*', then run this again"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# need PROGRAM[:PACKAGE]…: installs the Debian packages of those that are not on the PATH.
need() {
  local each missing=() packages=()
  for each in "$@"; do
    command -v "${each%:*}" >/dev/null && continue
    missing+=("${each%:*}")
    packages+=("${each#*:}")
  done
  [[ ${#packages[@]} -gt 0 ]] || return 0
  command -v apt-get >/dev/null || fail "install ${missing[*]}, then run this again"
  echo "Installing ${packages[*]}." >&2
  apt_install "${packages[@]}"
}

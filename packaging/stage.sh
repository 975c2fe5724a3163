# shellcheck shell=bash
# What the archive and the Debian package share: the binary, and the tree of files around it.

fail() {
  echo "$0: $*" >&2
  exit 1
}

# Sets $binary, $version, $output and $scratch, and enters the repository.
prepare() {
  [[ $# -le 1 && ${1:-} != -* ]] || fail "usage: [REHOOK_BIN=FILE] $0 [FOLDER]"
  local root
  root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
  output=$(realpath -m "${1:-$root/target/dist}")
  binary=${REHOOK_BIN:+$(realpath -m "$REHOOK_BIN")}
  cd "$root" || exit
  command -v cargo >/dev/null || fail "cargo was not found; install Rust with rustup"
  if [[ -z $binary ]]; then
    binary=$(cargo build --release --locked --bin rehook --message-format json-render-diagnostics |
      sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
  fi
  version=$("$binary" --version) || version=
  [[ $version == "rehook "* ]] || fail "$binary is not a rehook binary that runs on this machine"
  version=${version#rehook }

  mkdir -p "$output"
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  # Files are dated by the commit, so that one binary always gives the same bytes.
  : "${SOURCE_DATE_EPOCH:=$(git log -1 --format=%ct 2>/dev/null || date +%s)}"
  export SOURCE_DATE_EPOCH
}

# stage FOLDER PREFIX: fills FOLDER with what is to be installed under PREFIX.
stage() (
  local tree=$1 prefix=$2 zsh=site-functions
  [[ $prefix != /usr ]] || zsh=vendor-completions
  put() { install -D -m 644 /dev/stdin "$tree/$1"; }

  install -D "$binary" "$tree/bin/rehook"
  sed "s|/usr/|$prefix/|g" packaging/rehook.service | put lib/systemd/system/rehook.service
  put lib/sysusers.d/rehook.conf <packaging/rehook.sysusers
  "$binary" completions bash | put share/bash-completion/completions/rehook
  "$binary" completions zsh | put "share/zsh/$zsh/_rehook"
  "$binary" completions fish | put share/fish/vendor_completions.d/rehook.fish
  packaging/list-licences | put share/doc/rehook/THIRD-PARTY-LICENSES
  cp -R README.md CHANGELOG.md LICENSE-APACHE LICENSE-MIT docs examples "$tree/share/doc/rehook"
  chmod -R u=rwX,go=rX "$tree"
)

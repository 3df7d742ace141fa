#!/bin/sh
# Installs Keepwell @@version into $KEEPWELL_INSTALL_DIR, or ~/.local/bin.
set -eu

fail() {
    echo "error: $1" >&2
    exit 1
}

# In a function, so that a download that is cut short runs nothing.
main() {
    case "$(uname -s)-$(uname -m)" in
    Linux-x86_64) name=linux-x86_64 sum=@@linux_x86_64 ;;
    Linux-aarch64) name=linux-aarch64 sum=@@linux_aarch64 ;;
    Darwin-x86_64) name=macos-x86_64 sum=@@macos_x86_64 ;;
    Darwin-arm64) name=macos-aarch64 sum=@@macos_aarch64 ;;
    *) fail "there is no binary for $(uname -sm); cargo can build one" ;;
    esac
    folder=${KEEPWELL_INSTALL_DIR:-$HOME/.local/bin}
    mkdir -p "$folder"
    new=$(mktemp "$folder/.keepwell.XXXXXX")
    trap 'rm -f "$new"' EXIT
    curl --fail --silent --show-error --location --output "$new" "@@url/keepwell-$name"
    found=$(sha256sum <"$new" 2>/dev/null || shasum -a 256 <"$new")
    [ "${found%% *}" = "$sum" ] || fail "the download does not match its checksum"
    chmod 755 "$new"
    "$new" --version || fail "the binary does not run here; it needs glibc 2.17 or macOS"
    mv "$new" "$folder/keepwell"
    case ":$PATH:" in
    *":$folder:"*) echo "Next: keepwell init" ;;
    *) echo "Add $folder to your PATH. Next: keepwell init" ;;
    esac
}

main

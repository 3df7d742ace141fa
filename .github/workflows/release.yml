# Publishes the binaries of a tag such as v1.2.0 in the layout that `keepwell update` reads, with
# update.url set to this repository's releases/download.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-22.04, name: linux-x86_64 }
          - { runner: ubuntu-22.04-arm, name: linux-aarch64 }
          - { runner: macos-15-intel, name: macos-x86_64 }
          - { runner: macos-15, name: macos-aarch64 }
          - { runner: windows-2025, name: windows-x86_64, suffix: .exe }
          - { runner: windows-11-arm, name: windows-aarch64, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    env:
      BINARY: keepwell-${{ matrix.name }}${{ matrix.suffix }}
      SUFFIX: ${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install stable --profile minimal --no-self-update
      - run: cargo +stable build --release --locked
      - name: Check that it runs, and is the version of the tag
        run: |
          cp "target/release/keepwell$SUFFIX" "$BINARY"
          test "$("./$BINARY" --version)" = "keepwell ${GITHUB_REF_NAME#v}"
          "./$BINARY" demo
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ env.BINARY }}
          path: ${{ env.BINARY }}

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v6
        with:
          merge-multiple: true
      - name: Publish the binaries, then point the channels at them
        run: |
          sha256sum keepwell-* > SHA256SUMS
          echo "${GITHUB_REF_NAME#v}" > VERSION
          if [[ $GITHUB_REF_NAME == *-* ]]; then
            channels=(beta) flags=(--prerelease)
          else
            channels=(beta stable) flags=(--latest)
          fi
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes "${flags[@]}" keepwell-* SHA256SUMS
          for channel in "${channels[@]}"; do
            gh release view "$channel" > /dev/null ||
              gh release create "$channel" --prerelease --notes "Names the newest $channel version."
            gh release upload "$channel" VERSION --clobber
          done

# Publishes a tag such as v1.2.0: the binaries in the layout that `keepwell update` reads, and the
# packages that packaging/build.py makes of them. docs/contributing.md says what it must be given.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RELEASES_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download
  RELEASES_KEY: ${{ vars.MINISIGN_PUBLIC_KEY }}

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, name: linux-x86_64, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, name: linux-aarch64, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, name: macos-x86_64, target: x86_64-apple-darwin }
          - { runner: macos-15, name: macos-aarch64, target: aarch64-apple-darwin }
          - { runner: windows-2025, name: windows-x86_64, target: x86_64-pc-windows-msvc, suffix: .exe }
          - { runner: windows-11-arm, name: windows-aarch64, target: aarch64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    env:
      BINARY: keepwell-${{ matrix.name }}${{ matrix.suffix }}
      SUFFIX: ${{ matrix.suffix }}
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: rustup toolchain install stable --profile minimal --no-self-update
      - name: Build for glibc 2.17
        if: runner.os == 'Linux'
        run: |
          pip install cargo-zigbuild==0.24.1 ziglang==0.17.1 wheel
          cargo +stable zigbuild --profile dist --locked --target "$TARGET.2.17"
          packaging/check "target/$TARGET/dist/keepwell"
      - if: runner.os != 'Linux'
        run: cargo +stable build --profile dist --locked --target "$TARGET"
      - name: Check that it runs, and is the version of the tag
        run: |
          cp "target/$TARGET/dist/keepwell$SUFFIX" "$BINARY"
          test "$("./$BINARY" --version)" = "keepwell ${GITHUB_REF_NAME#v}"
          "./$BINARY" demo
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ env.BINARY }}
          path: ${{ env.BINARY }}

  publish:
    needs: build
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v6
        with:
          path: release
          merge-multiple: true
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Make the packages
        run: |
          pip install wheel
          sudo apt-get install -y minisign
          packaging/build.py release packages --url "$RELEASES_URL"
          mv packages/install.* packages/keepwell.rb release
          mkdir wheels
          mv packages/*.whl wheels
      - name: Sign and publish the binaries, then point the channels at them
        working-directory: release
        env:
          SECRET_KEY: ${{ secrets.MINISIGN_SECRET_KEY }}
        run: |
          sha256sum keepwell-* > SHA256SUMS
          minisign -S -s <(echo "$SECRET_KEY") -m SHA256SUMS -t "keepwell $GITHUB_REF_NAME"
          minisign -V -P "$RELEASES_KEY" -m SHA256SUMS
          if [[ $GITHUB_REF_NAME == *-* ]]; then
            channels=(beta) flags=(--prerelease)
          else
            channels=(beta stable) flags=(--latest)
          fi
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes "${flags[@]}" ./*
          echo "${GITHUB_REF_NAME#v}" > VERSION
          for channel in "${channels[@]}"; do
            gh release view "$channel" > /dev/null ||
              gh release create "$channel" --prerelease --notes "Names the newest $channel version."
            gh release upload "$channel" VERSION --clobber
          done
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels
      - name: Publish to npm, the platforms' packages first
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          [[ $GITHUB_REF_NAME == *-* ]] && tag=beta || tag=latest
          for package in ./packages/keepwell-[a-z]*.tgz ./packages/keepwell-[0-9]*.tgz; do
            npm publish --tag "$tag" "$package"
          done
      - name: Put the formula in the tap
        if: ${{ !contains(github.ref_name, '-') }}
        env:
          GH_TOKEN: ${{ secrets.TAP_TOKEN }}
          FORMULA: repos/${{ github.repository_owner }}/homebrew-tap/contents/Formula/keepwell.rb
        run: |
          old=$(gh api "$FORMULA" --jq .sha) || old=
          gh api --method PUT "$FORMULA" -f "message=keepwell $GITHUB_REF_NAME" \
            -f "content=$(base64 -w0 release/keepwell.rb)" ${old:+-f "sha=$old"}

# Builds the wheels for a tag, tries each on an older system, and attaches them to a draft release.
# This workflow has never run. docs/installing.md says which of its steps have run elsewhere.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      # So that each wheel can export libraries for both architectures.
      - run: rustup target add x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu
      - run: make wheel
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ runner.arch }}
          path: dist/*.whl

  try:
    needs: build
    strategy:
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
        python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          sparse-checkout: python/examples
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: wheels-${{ runner.arch }}
          path: dist
      - run: pip install --find-links dist "quadrants==$(basename dist/*-cp310-* | cut -d- -f2)" pillow tqdm
      - run: python python/examples/fluid.py --frames 20

  draft:
    if: github.ref_type == 'tag'
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/*.whl --draft --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}

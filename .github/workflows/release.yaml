name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          # A test upgrades from the chart of the last release.
          fetch-depth: 0
          persist-credentials: false
      - run: hack/test

  publish:
    needs: test
    # It comes with buildah, helm and kubectl.
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    env:
      TAG: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Emulate arm64
        run: sudo apt-get update && sudo apt-get install --yes qemu-user-static
      - name: Log in
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          buildah login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$GH_TOKEN"
          helm registry login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$GH_TOKEN"
      - name: Build and push the image and the chart
        # A registry takes only lower case. The label lists the package under this repository.
        run: >-
          hack/release "ghcr.io/${GITHUB_REPOSITORY,,}"
          --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - name: Publish install.yaml and the wheel
        env:
          GH_TOKEN: ${{ github.token }}
        run: >-
          gh release create "$TAG" --verify-tag dist/install.yaml dist/*.whl
          --notes "[How to upgrade]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$TAG/CHANGELOG.md)"

# Publishes the book with the real recordings in it. Under Settings > Pages, set the source to "GitHub Actions".
name: Publish the book

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency: pages

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # A cache cannot be changed, so a partial download is saved under a key of its own. The next run takes up
      # the newest, and once there is a complete one, that is the only one used.
      - id: corpora
        uses: actions/cache/restore@v4
        with:
          path: ~/.cache/sedlib/data
          key: corpora-${{ hashFiles('sedlib/data/registry/*.txt') }}-complete
          restore-keys: corpora-
      - id: download
        run: make data
        timeout-minutes: 35  # before the job's own limit, so that what has arrived is saved
      - if: steps.corpora.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: ~/.cache/sedlib/data
          key: ${{ steps.corpora.outputs.cache-primary-key }}
      - if: always() && (steps.download.outcome == 'failure' || steps.download.outcome == 'cancelled')
        uses: actions/cache/save@v4
        with:
          path: ~/.cache/sedlib/data
          key: corpora-partial-${{ github.run_id }}-${{ github.run_attempt }}
      - run: make check-site  # builds the book, and tries it in the runner's browser
      - uses: actions/upload-pages-artifact@v3
        with:
          path: _build/html

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4

# A GitHub Actions workflow that splits one campaign over four machines, and then reports and
# files once. The shards share a seed, and file nothing themselves.
#
# Copy it to .github/workflows/. It needs the secret AGENTUITY_API_KEY, and the variable
# FUZZ_HOST_GIT with the URL of fuzz-host's repository.
name: Fuzz sandboxes in shards

on: workflow_dispatch

permissions:
  contents: read

concurrency: fuzz-host

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - env:
          SOURCE: ${{ vars.FUZZ_HOST_GIT }}
        run: cargo install --locked --root . --git "$SOURCE" fuzz-host
      - uses: actions/upload-artifact@v4
        with:
          name: bin
          path: bin

  shard:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      # A shard that finds a bug exits with 1, which must not stop the others.
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      # For fuzz-host.toml and plugins/, if the repository has them.
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: bin
          path: bin
      - run: chmod +x bin/fuzz-host
      - name: Fuzz
        env:
          AGENTUITY_API_KEY: ${{ secrets.AGENTUITY_API_KEY }}
        run: >-
          bin/fuzz-host campaign --driver api --runs 400 --jobs 8
          --seed ${{ github.run_id }} --shard ${{ matrix.shard }}/4 --out record
      - name: Clean up
        if: failure() || cancelled()
        env:
          AGENTUITY_API_KEY: ${{ secrets.AGENTUITY_API_KEY }}
        run: bin/fuzz-host cleanup --driver api
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: record

  merge:
    needs: [build, shard]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Each artifact goes into a folder of its name.
      - uses: actions/download-artifact@v4
      - run: chmod +x bin/fuzz-host
      # The same history as that of scheduled.yml. `file` adds the shards to it.
      - uses: actions/cache/restore@v4
        with:
          path: state
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: history-
      - name: File
        env:
          AGENTUITY_API_KEY: ${{ secrets.AGENTUITY_API_KEY }}
          FUZZ_HOST_WEBHOOK: ${{ secrets.SLACK_WEBHOOK }}
        run: bin/fuzz-host file --driver api --state-dir state shard-*
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: state
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Report
        if: always()
        run: bin/fuzz-host report --out merged shard-{1..4}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: merged
          path: |
            merged
            shard-*

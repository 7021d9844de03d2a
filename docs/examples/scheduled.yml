# A GitHub Actions workflow that runs the full pass every hour and files what it finds.
#
# Copy it to .github/workflows/. It needs the secret AGENTUITY_API_KEY, and the variable
# FUZZ_HOST_GIT with the URL of fuzz-host's repository. The secret SLACK_WEBHOOK is optional.
name: Fuzz sandboxes

on:
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each job starts from the history that the last one saved.
concurrency: fuzz-host

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 55
    env:
      FUZZ_HOST_STATE_DIR: state
    steps:
      # For fuzz-host.toml and plugins/, if the repository has them.
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ~/.fuzz-host
          key: fuzz-host-${{ runner.os }}-${{ github.run_id }}
          restore-keys: fuzz-host-${{ runner.os }}-
      - name: Restore the history
        uses: actions/cache/restore@v4
        with:
          path: state
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: history-
      - name: Install fuzz-host and the CLI
        env:
          SOURCE: ${{ vars.FUZZ_HOST_GIT }}
        run: |
          cargo install --locked --root ~/.fuzz-host --git "$SOURCE" fuzz-host
          echo ~/.fuzz-host/bin >> "$GITHUB_PATH"
          npm install --global bun @agentuity/cli@2.0.21
      - name: Check the set-up
        env:
          AGENTUITY_API_KEY: ${{ secrets.AGENTUITY_API_KEY }}
        run: fuzz-host doctor
      - name: Fuzz
        env:
          AGENTUITY_API_KEY: ${{ secrets.AGENTUITY_API_KEY }}
          FUZZ_HOST_WEBHOOK: ${{ secrets.SLACK_WEBHOOK }}
        run: fuzz-host run --actions all --keep-going --jobs 16 --deadline 30m --out record
      # A cancelled job is killed within seconds, which can be before its teardown has ended.
      - name: Clean up
        if: failure() || cancelled()
        env:
          AGENTUITY_API_KEY: ${{ secrets.AGENTUITY_API_KEY }}
        run: fuzz-host cleanup
      - name: Show the status
        if: always()
        run: fuzz-host status --out record --format markdown >> "$GITHUB_STEP_SUMMARY"
      # `actions/cache` alone saves nothing when a step fails, as Fuzz does on a new bug.
      - name: Save the history
        if: always()
        uses: actions/cache/save@v4
        with:
          path: state
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: record
          path: record

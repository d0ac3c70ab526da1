# Retrain when annotations or settings change. A pull request gets a report; on main, the bundle is
# registered and promoted through the gate. Roofsight's docs/retraining.md lists the settings.
name: Retrain

on:
  pull_request:
    paths: [annotations/**, rasters/**, params.yaml, surveys.yaml, split.json, dvc.yaml, dvc.lock]
  push:
    branches: [main]
    paths: [annotations/**, rasters/**, params.yaml, surveys.yaml, split.json, dvc.yaml, dvc.lock]
  workflow_dispatch:

permissions: {}

concurrency:
  group: retrain-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  retrain:
    # A fork's pull request gets no secrets, so it could not reach the data.
    if: github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ${{ vars.ROOFSIGHT_RUNNER || 'ubuntu-latest' }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install Roofsight, from where the variable ROOFSIGHT_SOURCE says
        env:
          SOURCE: ${{ vars.ROOFSIGHT_SOURCE || '.[s3]' }}
        run: python -m pip install -- "$SOURCE"
      - name: Say where the rasters are on this runner
        env:
          SURVEYS: ${{ vars.ROOFSIGHT_SURVEYS }}
        run: printf '%s\n' "$SURVEYS" > surveys.local.yaml
      - name: Retrain
        env:
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          MLFLOW_TRACKING_URI: ${{ vars.MLFLOW_TRACKING_URI }}
          MLFLOW_TRACKING_USERNAME: ${{ secrets.MLFLOW_TRACKING_USERNAME }}
          MLFLOW_TRACKING_PASSWORD: ${{ secrets.MLFLOW_TRACKING_PASSWORD }}
          ON_MAIN: ${{ github.ref == 'refs/heads/main' && 'yes' || '' }}
        run: roofsight ci retrain --base HEAD^ --out "$RUNNER_TEMP/report.md" ${ON_MAIN:+--promote}
      - name: Show the report
        if: ${{ !cancelled() }}
        run: cat "$RUNNER_TEMP/report.md" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        with:
          name: report
          path: ${{ runner.temp }}/report.md
          retention-days: 1

  # A job apart, so that the token that can write never meets the pull request's code.
  comment:
    needs: retrain
    if: ${{ !cancelled() && github.event_name == 'pull_request' && needs.retrain.result != 'skipped' }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: report
      - name: Comment on the pull request
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file report.md --edit-last --create-if-none

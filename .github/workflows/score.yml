# Score the jobs under `scoring` in params.yaml with the champion, into a dated folder.
name: Score

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency: score

jobs:
  score:
    # The champion lives on the tracking server.
    if: vars.MLFLOW_TRACKING_URI != '' || github.event_name == 'workflow_dispatch'
    runs-on: ${{ vars.ROOFSIGHT_RUNNER || 'ubuntu-latest' }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install Roofsight, from where the variable ROOFSIGHT_SOURCE says
        env:
          SOURCE: ${{ vars.ROOFSIGHT_SOURCE || '.[s3]' }}
        run: python -m pip install -- "$SOURCE"
      - name: Score
        env:
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          FSSPEC_S3_ENDPOINT_URL: ${{ vars.S3_ENDPOINT_URL || 'https://s3.amazonaws.com' }}
          MLFLOW_TRACKING_URI: ${{ vars.MLFLOW_TRACKING_URI }}
          MLFLOW_TRACKING_USERNAME: ${{ secrets.MLFLOW_TRACKING_USERNAME }}
          MLFLOW_TRACKING_PASSWORD: ${{ secrets.MLFLOW_TRACKING_PASSWORD }}
        run: roofsight ci score
      # Anyone may download a public repository's artifacts, and an inventory maps people's homes.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && github.event.repository.private }}
        with:
          name: inventories
          path: inventories/
          if-no-files-found: warn

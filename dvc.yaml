# The stages of a Roofsight project. `roofsight train` reproduces them and registers the bundle.
stages:
  fingerprint:
    desc: Look for what DVC cannot see, which is changed rasters and a changed Roofsight.
    cmd: roofsight stage fingerprint
    always_changed: true
    deps:
      - surveys.yaml
      - annotations
    outs:
      - fingerprints:
          cache: false
          persist: true

  gate:
    desc: Check rasters and labels, merge the batches and give each building its side.
    cmd: roofsight stage gate
    deps:
      - annotations
      - fingerprints/batches.json
      - fingerprints/rasters.json
      - fingerprints/gate.txt
      - split.json
    params:
      - labels
      - relabel
      - gate
      - split
      - preset
      - chips.grow
    outs:
      - work/footprints.parquet
      - work/labels.parquet
      - work/test.parquet
      - reports/gate.html
    metrics:
      - reports/data.json:
          cache: false

  tune:
    desc: Plan the networks, by a search where the preset asks for one.
    cmd: roofsight stage tune
    deps:
      - work/footprints.parquet
      - work/labels.parquet
      - fingerprints/rasters.json
      - fingerprints/tune.txt
    params:
      - task
      - preset
      - chips
      - train
      - tune
    outs:
      - work/plan.json
      - work/views.json

  chips:
    desc: Cut the training and validation chips.
    cmd: roofsight stage chips
    deps:
      - work/footprints.parquet
      - work/views.json
      - fingerprints/rasters.json
      - fingerprints/chips.txt
    outs:
      - work/chips

  train:
    desc: Fine-tune the networks, and embed the buildings.
    cmd: roofsight stage train
    deps:
      - work/chips
      - work/labels.parquet
      - work/plan.json
      - fingerprints/train.txt
    outs:
      - work/networks
    plots:
      - reports/curves.csv:
          x: step
          y: train_loss
          x_label: epochs, one network after another
          title: Training loss

  fuse:
    desc: Blend and calibrate them on the validation side.
    cmd: roofsight stage fuse
    deps:
      - work/chips
      - work/labels.parquet
      - work/networks
      - work/plan.json
      - fingerprints/fuse.txt
    params:
      - fusion
    outs:
      - work/fusion

  export:
    desc: Write the ONNX graph and check it against torch.
    cmd: roofsight stage export
    deps:
      - work/chips
      - work/footprints.parquet
      - work/fusion
      - work/networks
      - fingerprints/export.txt
    params:
      - name
      - gate.coarsest_m
    outs:
      - bundle/graphs
      - work/manifest.json

  evaluate:
    desc: Score the test side with the bundle, as any scoring job would.
    cmd: roofsight stage evaluate
    deps:
      - bundle/graphs
      - work/manifest.json
      - work/test.parquet
      - reports/curves.csv
      - reports/data.json
      - fingerprints/rasters.json
      - fingerprints/evaluate.txt
    outs:
      - bundle/manifest.json
      - reports/card.html
      - reports/pictures
      - work/speed.json
    metrics:
      - reports/metrics.json:
          cache: false
    plots:
      - reports/confusion.csv:
          template: confusion
          x: predicted
          y: labelled
          title: Test buildings

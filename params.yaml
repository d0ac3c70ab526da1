# Settings of this project. After a change, `roofsight train` reruns just what it touches.

name: island              # the model's name in the registry and in inventories
task: classify            # classify footprints; segment to find them too; spectral for cubes
preset: fast              # fast, accurate or paper. It decides every value below that is auto

labels:
  targets: [material, shape]  # the columns to learn
  id_column: building     # the column that names a building; null matches buildings by overlap
  classes: {}             # what `review` offers beside the classes in use, as {material: [thatch]}
  where: {}               # use only the rows with these values, as {source: [drone, survey]}

# Map or drop (null) classes, by target. For example:
#   {material: {tin: metal, clay_tiles: null}}
relabel: {}

gate:
  coarsest_m: 1.0         # refuse imagery with larger pixels
  min_per_class: 5        # refuse a class with fewer labels

split:                    # a block in split.json never changes side: shares steer new blocks
  block_m: auto           # the side of a block; auto takes the largest that still balances
  validation: 0.15        # share of the labels that calibrates the model
  test: 0.15              # share of the labels that judges it
  column: null            # your own split: a column of train, validation or test
  group: null             # a column whose equal values stay on one side, such as a roof's spectra
  test_area: null         # your own test side: a file of polygons
  stratified: 0           # also hold out this share at random, as the paper does (0.25)
  max_overlap: 0.5        # drop a training chip that shows more than this share of a test roof
  seed: 0

chips:
  size: auto              # pixels a side, a multiple of 4; more sees finer detail, more slowly
  grow: auto              # the footprint's rectangle is enlarged by this: 1.15, or 1.5 for paper

train:
  backbone: auto          # a pretrained timm network, or a list of them to compare
  epochs: auto            # 16, more for a few labels and fewer for very many; 30 for paper
  batch_size: 32
  learning_rate: auto     # what suits the backbone
  weight_decay: 0.05
  label_smoothing: 0.1
  balance: 0.5            # 0 draws classes as often as they occur, 1 draws them equally
  shift_m: 2.0            # teach footprints that sit up to about this far off their roofs
  light: 0.15             # how much exposure, contrast and colour vary
  precision: auto         # auto, float32 or bfloat16
  seed: 0
  start: null             # set by `train --from-champion`; null starts from the pretrained weights

tune:                     # the accurate preset's search, for each of imagery and heights
  trials: 6               # networks to train; null leaves it to minutes
  minutes: null           # start no trial after this long
  keep: 3                 # the best networks, from which validation picks the ensemble

fusion:                   # the search for each classifier that reads the networks or the heights
  trials: auto            # 4 for fast, 12 for accurate, and the whole of the paper's
  minutes: null
  stale: 0.3              # the chance that heights no longer show a roof as the imagery does

segment:                  # for that task, in place of chips, fusion, train.epochs and batch_size
  pixel_m: auto           # the ground resolution to work at; auto follows the buildings' size
  window: 512             # pixels a side that the network sees at once, a multiple of 128
  steps: auto             # 800, and more for much ground; twice as many for accurate
  batch_size: auto        # 8 crops, or 4 tiles for paper
  ignore: [NCR, NCS]      # classes of unclear roofs, which neither teach nor count
  losses: [cross_entropy]  # for paper, the sum of any of cross_entropy, hinge, soft_margin, focal

spectral:                 # for that task, in place of chips, train and fusion
  roof_mask: true         # leave out vegetation, shadow, water and whatever is under 2.5 m
  heights: false          # true makes the height above the ground a feature too
  tolerance: 0.01         # take the fewest bands whose accuracy is within this of the best
  max_bands: null
  avoid_nm: []            # ranges that the cubes to score lack, as [[0, 460], [2400, 2500]]
  angle: 0.3              # radians beyond which the paper's angle mapper leaves a pixel unclassified

calibration:
  accuracy: 0.95          # rows that are not sure enough to be right this often are "uncertain"

export:                   # faster forms of the model, each kept only if it answers as float32 does
  precisions: [int8, float16]  # int8 runs on CPUs, float16 on GPUs

# Nothing below changes a model, so nothing reruns for it.
promotion:
  min_f1: 0.4             # floors on each target's test figures, below which no version
  min_kappa: 0.2          # is champion; a kappa of 0 is no better than chance
  margin: 0.04            # a challenger must be shown to lose no more macro F1 than this,
  confidence: 0.9         # with this much confidence
  max_fall: 0.15          # no class or survey may lose more F1 than this,
  min_support: 20         # once it has this many test buildings

machine:
  device: auto            # auto, cpu or cuda, for training
  weights: null           # a folder from `roofsight weights`; ROOFSIGHT_WEIGHTS overrides it

tracking:
  uri: null               # an MLflow server; null keeps runs here. MLFLOW_TRACKING_URI overrides it

scoring:                  # what `roofsight ci score` and the scheduled workflow score
  jobs: {}                # such as {north: {footprints: north.gpkg, image: [flights/north]}}
  out: inventories        # a folder, or a URL such as s3://bucket/inventories
  format: gpkg            # gpkg, parquet, geojson, fgb or csv

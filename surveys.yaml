# Surveys (the rasters of one place and time) and annotation batches, oldest first.
# `roofsight add` extends both. To withdraw a batch, delete its entry.
# Where rasters lie elsewhere on one machine, say so in surveys.local.yaml, which git ignores:
#   SURVEY: {image: [PATH]}
format: 1
surveys:
  synthetic:
    image:
      - island/files/image.tif
batches:
  - file: 0001-island.gpkg
    survey: synthetic

# The repository is itself a project. Its data is synthetic, so it is drawn here, not stored.
stages:
  draw:
    cmd: python -m roofsight_demo island/files annotations/0001-island.gpkg
    wdir: ..
    deps:
      - packages/roofsight_demo/files.py
      - packages/roofsight_demo/island.py
      - packages/roofsight_demo/roofs.py
      - packages/roofsight_demo/textures.py
    outs:
      - island/files
      - annotations/0001-island.gpkg

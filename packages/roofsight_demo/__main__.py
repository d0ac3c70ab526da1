"""``python -m roofsight_demo FOLDER BATCH`` draws the island for the repository's own project."""

import shutil
import sys
from pathlib import Path

from roofsight_demo.files import write_island

folder, batch = map(Path, sys.argv[1:])
batch.parent.mkdir(exist_ok=True)
shutil.copyfile(write_island(folder).labels, batch)

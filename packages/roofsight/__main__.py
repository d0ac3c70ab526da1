"""``python -m roofsight``."""

from roofsight.cli import main

main()

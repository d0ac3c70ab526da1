"""The stages that tell materials apart by their spectra."""

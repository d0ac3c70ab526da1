"""Tell materials apart by their spectra, in few bands."""

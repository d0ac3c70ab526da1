"""A synthetic island, for the demo and the tests. Nothing on it is real."""

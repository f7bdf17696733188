"""The names of the back end in use: those of the extension, or of the Python backend. The package fills this in."""

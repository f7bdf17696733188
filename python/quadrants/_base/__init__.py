"""The lowest layer: errors, logging, and the upcalls through which a layer reaches those above it."""

import os

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__))

"""A conformance suite for the Model Context Protocol."""

import os

__version__ = "0.1.0"

# In a checkout, suites/, fixtures/ and reports/ lie beside the package; in a wheel, inside it.
if not os.path.isdir(os.path.join(__path__[0], "suites")):
    __path__.append(os.path.dirname(__path__[0]))

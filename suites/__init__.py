"""The checks, one module a topic of the specification."""

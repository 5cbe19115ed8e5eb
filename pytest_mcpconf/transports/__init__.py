"""Transports move bytes and record all of them. They judge nothing."""

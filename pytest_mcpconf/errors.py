"""What can go wrong, by whose fault it is."""


class UsageError(Exception):
    """The user's options or files are wrong. The message is shown as it is, with exit status 4."""

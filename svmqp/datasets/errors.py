"""Unlike a `DataError`, a failed download is a reason to try other data."""


class DownloadError(OSError):
    """A file is not on this computer, and no mirror delivered it."""

"""The two ways in which loading fails. Only the second is a reason to try other data."""


class DataError(ValueError):
    """A folder or file that the user named is missing, damaged, or holds other data."""


class DownloadError(OSError):
    """A file is not on this computer, and no mirror delivered it."""

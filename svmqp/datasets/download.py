"""The cache, and the checksummed download that fills it."""

import os
import sys
from multiprocessing import TimeoutError as NoAnswer
from multiprocessing.pool import ThreadPool
from pathlib import Path

import pooch

from svmqp.datasets.catalogue import PublishedFile

# How long a mirror may stay silent. A slow download that keeps moving is not cut off.
SILENCE_SECONDS = 3


class DownloadError(OSError):
    """A file is not on this computer, and no mirror delivered it.

    Unlike a `DataError`, it is a reason to try other data. Its cause is the last mirror's.

    Examples
    --------
    >>> from svmqp import datasets
    >>> def digits():
    ...     try:
    ...         return datasets.load_semeion()
    ...     except datasets.DownloadError:
    ...         return datasets.load_uci_digits()
    >>> issubclass(datasets.DownloadError, OSError)
    True
    """


def cache_folder() -> Path:
    return Path(os.environ.get("SVMQP_CACHE") or pooch.os_cache("svmqp")).expanduser()


def cached_or_downloaded(file: PublishedFile) -> Path:
    """The cache's copy of `file`, fetched first if it is absent or fails its checksum."""
    reasons, log = [], pooch.get_logger()
    for mirror in os.environ.get("SVMQP_MIRROR", "").split() or file.mirrors:
        url = f"{mirror.rstrip('/')}/{file.folder}/{file.name}"
        # pooch announces a download before it knows that the mirror answers.
        was_quiet, log.disabled = log.disabled, True
        try:
            # pooch moves a download into place only after its checksum has matched.
            return Path(
                pooch.retrieve(
                    url, file.sha256, file.name, cache_folder() / file.folder, downloader=_download
                )
            )
        except (OSError, ValueError) as error:
            cause = _first_cause(error)
            reasons.append(f"{mirror}: {cause}")
        finally:
            log.disabled = was_quiet
    raise DownloadError(
        f"could not download {file.name} ({'; '.join(reasons)}). "
        "If you have the file, name its folder in SVMQP_DATA"
    ) from cause


def _download(url: str, target: str, _registry: object) -> None:
    downloader = pooch.HTTPDownloader(timeout=SILENCE_SECONDS, chunk_size=2**16)
    # That timeout leaves out the name look-up and starts again for each address of the host.
    # A thread that we can abandon puts one deadline on the whole first contact.
    with ThreadPool(1) as pool:
        contact = pool.apply_async(downloader, (url, None, None), {"check_only": True})
        try:
            contact.get(SILENCE_SECONDS)
        except NoAnswer:
            raise TimeoutError(f"no answer in {SILENCE_SECONDS} seconds") from None
    print(f"Downloading {url}", file=sys.stderr)
    downloader(url, target, None)


def _first_cause(error: BaseException) -> BaseException:
    """The innermost error, such as "Connection refused", without the layers around it."""
    inner = error.__cause__ if error.__suppress_context__ else error.__context__
    return error if inner is None else _first_cause(inner)

"""Read a NumPy archive that may be damaged, or far too large."""

import zipfile
from pathlib import Path

import numpy as np

MAX_BYTES = 500_000_000  # unpacked: a calibration of over an hour and a half


def read_archive(path: Path) -> dict[str, np.ndarray]:
    """Raises `OSError` if the file cannot be opened, and `ValueError` for any fault in it. Nothing is unpickled."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise ValueError("too large")
                # NumPy stops at an array's end, which a damaged header can put before the checksum.
                if archive.testzip():
                    raise ValueError("a wrong checksum")
                return {n.removesuffix(".npy"): np.lib.format.read_array(archive.open(n)) for n in archive.namelist()}
        except Exception as error:  # zipfile, its decompressors and NumPy's header parser raise a dozen kinds
            raise ValueError(error) from error

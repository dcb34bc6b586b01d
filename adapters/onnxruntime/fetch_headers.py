"""Puts ONNX Runtime's C headers into a directory, from its package on conda-forge.

No package on PyPI has them. They are the same for every processor, so one archive serves all.
"""

import asyncio
import hashlib
import shutil
import sys
import tempfile
from pathlib import Path

ARCHIVE = "linux-64/onnxruntime-cpp-1.24.2-hc421db2_0_cpu.conda"
SHA256 = "b7bfb985994f2fd5efec3e513e07f4ee54b5b452db93f9e3c377fbffc4a1561c"


def fetch(directory: Path) -> None:
    # Imported here, so that a build which has its headers can be configured again without it.
    from rattler import Channel, Client, package_streaming

    url = Channel("conda-forge").base_url + ARCHIVE
    data = asyncio.run(package_streaming.download_bytes(Client(timeout=600), url))
    if hashlib.sha256(data).hexdigest() != SHA256:
        sys.exit(f"{url} has the wrong checksum")
    with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
        archive, unpacked = Path(scratch, "package.conda"), Path(scratch, "package")
        archive.write_bytes(data)
        package_streaming.extract(archive, unpacked)
        shutil.move(unpacked / "include/onnxruntime/core/session", directory)


if __name__ == "__main__":
    destination = Path(sys.argv[1])
    if not destination.exists():
        fetch(destination)

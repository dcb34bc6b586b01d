"""clfuse's own provider, timed as the WebGPU one is."""

from typing import Any

from tests.models.provider import import_package

from . import Job, Prepared
from .providers import prepare_session


def is_named(hardware: Any, wanted: str) -> bool:
    """As the option `device` does: by its index, or by a part of its or its platform's name."""
    if wanted.isdigit():
        return bool(hardware.device_id == int(wanted))
    return any(wanted.lower() in hardware.metadata[key].lower() for key in ("name", "platform"))


def prepare(job: Job) -> Prepared:
    devices = import_package(job.build).register()
    wanted = job.options.get("device", "")
    device = next(each for each in devices if is_named(each.device, wanted))
    name = device.device.metadata["name"]
    settings = " ".join(f"{key}={value}" for key, value in job.options.items())
    return prepare_session(job, device, job.options, name, settings)

"""What ONNX Runtime's GPU providers share: plain `session.run`, with its copies in and out."""

from collections.abc import Mapping
from typing import Any

import onnxruntime

from tests.models.inputs import Array
from tests.models.provider import open_session

from . import Job, Prepared


def prepare_session(
    job: Job, device: Any, options: Mapping[str, str], name: str, version: str
) -> Prepared:
    # The CPU may keep nodes, as it does by default: WebGPU leaves it arithmetic on shapes.
    session = open_session([device], job.case.model, options, whole=False, fixed=job.extents)
    owners = {part.ep_name for part in session.get_provider_graph_assignment_info()}
    if device.ep_name not in owners:
        raise RuntimeError(f"{device.ep_name} took no node")
    version += f" in ONNX Runtime {onnxruntime.__version__}"
    if "CPUExecutionProvider" in owners:
        version += ", with nodes left to the CPU"
    feed = job.case.feed()
    outputs: list[Array] = []

    def infer() -> None:
        outputs[:] = session.run(None, feed)

    infer()  # compiles, beside the other workers
    return Prepared(infer, lambda: outputs, name, version)

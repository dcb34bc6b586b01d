"""ONNX Runtime's CPU provider, on every core that this process may use."""

import onnxruntime

from tests.models.process import CORES

from . import Job, Prepared


def prepare(job: Job) -> Prepared:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    # Or else, on x86 without VNNI, its products of bytes saturate and fail the check.
    options.add_session_config_entry("session.x64quantprecision", "1")
    for axis, extent in job.extents.items():
        options.add_free_dimension_override_by_name(axis, extent)
    session = onnxruntime.InferenceSession(
        job.case.model, options, providers=["CPUExecutionProvider"]
    )
    feed = job.case.feed()
    binding = session.io_binding()
    for name, value in feed.items():
        binding.bind_cpu_input(name, value)
    for output in session.get_outputs():
        binding.bind_output(output.name)
    return Prepared(
        infer=lambda: session.run_with_iobinding(binding),
        outputs=binding.copy_outputs_to_cpu,
        device=f"{CORES} CPU cores",
        version=onnxruntime.__version__,
    )

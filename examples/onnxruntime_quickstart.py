import numpy as np
import onnxruntime as ort
import onnxruntime_ep_clfuse as clfuse
from onnxruntime.datasets import get_example

options = ort.SessionOptions()
options.add_provider_for_devices(clfuse.register(), {})
session = ort.InferenceSession(get_example("sigmoid.onnx"), options)  # or your own model
(y,) = session.run(None, {"x": np.ones((3, 4, 5), np.float32)})
print(y[0, 0])  # five times 0.731

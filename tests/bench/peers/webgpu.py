"""ONNX Runtime's WebGPU provider. On Linux it runs on the Vulkan device that it picks itself."""

import ctypes
import os
import struct
from importlib.metadata import version

import onnxruntime
import onnxruntime_ep_webgpu as package

from . import AbsentError, Job, Prepared
from .providers import prepare_session

# A VkInstanceCreateInfo that holds only its type, and the place of the name among the properties.
EMPTY_INSTANCE = struct.pack("i60x", 1)
PROPERTIES_BYTES, NAME_OFFSET = 1024, 20


def vulkan_devices() -> list[str]:
    """The provider does not say which it took, so the report names all that it could."""
    try:
        vulkan = ctypes.CDLL("libvulkan.so.1")
    except OSError as error:
        raise AbsentError(str(error)) from error
    instance, count = ctypes.c_void_p(), ctypes.c_uint32()
    if vulkan.vkCreateInstance(EMPTY_INSTANCE, None, ctypes.byref(instance)) != 0:
        return []
    vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), None)
    handles = (ctypes.c_void_p * count.value)()
    vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles)
    names = []
    for handle in handles:
        properties = ctypes.create_string_buffer(PROPERTIES_BYTES)
        vulkan.vkGetPhysicalDeviceProperties(ctypes.c_void_p(handle), properties)
        names.append(properties.raw[NAME_OFFSET:].split(b"\0")[0].decode())
    return names


def prepare(job: Job) -> Prepared:
    names = vulkan_devices()
    if not names:
        raise AbsentError("no Vulkan device")
    # ONNX Runtime looks for GPUs in /sys, where a container may show none. With this the provider
    # offers itself all the same, and still takes Vulkan's best device.
    os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    onnxruntime.register_execution_provider_library("webgpu", package.get_library_path())
    offered = onnxruntime.get_ep_devices()
    device = next(each for each in offered if each.ep_name == package.get_ep_name())
    return prepare_session(job, device, {}, " or ".join(names), version("onnxruntime-ep-webgpu"))

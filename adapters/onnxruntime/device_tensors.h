// Tensors on the device, as ONNX Runtime sees them: allocators, and copies to and from them.
//
// ONNX Runtime requires all devices that a session is given to name the same memory, and users give
// it all of ours. So there is one such memory, whose allocations each lie on some OpenCL device.
#ifndef CLFUSE_ADAPTERS_ONNXRUNTIME_DEVICE_TENSORS_H
#define CLFUSE_ADAPTERS_ONNXRUNTIME_DEVICE_TENSORS_H

#include "adapters/onnxruntime/ort.h"
#include "adapters/session/memory/transfers.h"
#include "adapters/session/session.h"

typedef struct DeviceTensors {
    OrtDataTransferImpl transfer; // first, so that a pointer to it is one to the whole
    Ort ort;
    OrtMemoryInfo *memory, *initializer_memory;
    AddressSpace space;
} DeviceTensors;

// It opens no device.
clf_status device_tensors_create(Ort ort, const clf_plugin *plugin, DeviceTensors **out_tensors,
                                 clf_error *error);
// Accepts NULL.
void device_tensors_destroy(DeviceTensors *tensors);

// Says that one of the factory's devices has this memory.
OrtStatus *device_tensors_offer(const DeviceTensors *tensors, OrtEpDevice *device);
// Without a session, it is the allocator that all share, which OrtValues use. Release it with free.
// What it allocates may outlive the session.
OrtStatus *device_tensors_allocator(DeviceTensors *tensors, const Session *session,
                                    const OrtMemoryInfo *memory, OrtAllocator **out_allocator);

bool is_on_device(const Ort *ort, const OrtValue *value);
// Lays tensors end to end in so many bytes on the device, of which each must have an equal share.
clf_status join_tensors(DeviceTensors *tensors, const OrtValue *const *parts, size_t count,
                        char *address, size_t bytes, clf_error *error);
// Between tensors of one size, wherever they are.
clf_status copy_tensor(const Ort *ort, const OrtValue *from, OrtValue *to, clf_error *error);

#endif

// NVIDIA's program binary is PTX text, and its driver takes that back edited. So a kernel can say,
// in comments of its inline assembly, what OpenCL C and the build options cannot:
//
//   //@text   is uncommented. With wgmma among them, the target becomes sm_90a: the driver
//             always writes sm_90, which forbids it.
//   //^text   is copied before the function's body, where directives go. A function may have one.
//   /*8.6 new //*/ old
//             becomes the new text, if the driver's PTX is 8.6 or later and for sm_90 or later.
#ifndef CLFUSE_OPENCL_RUNTIME_PTX_H
#define CLFUSE_OPENCL_RUNTIME_PTX_H

#include "base/arena.h"

// NULL if memory ran out.
const char *ptx_edit(Arena *arena, const char *ptx);

#endif

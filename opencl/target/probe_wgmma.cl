// Does this driver run wgmma, and a kernel with LOCAL_BYTES of local memory, which is more than it
// reports? The problem is that of probe_mma.cl. The operands lie at the far end of that memory.
#define OPERAND_BYTES (72 * 128)
// A matrix of 128-byte rows with the 128-byte swizzle, and 1024 bytes between groups of 8 rows.
#define DESCRIPTOR(at) ((ulong)(((at) & 0x3FFFF) >> 4) | 1ul << 16 | 64ul << 32 | 1ul << 62)

__kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void probe(__global const uint4 *rows, ulong rows_offset, __global float *out, ulong out_offset)
{
    __local uint4 tile[LOCAL_BYTES / 16];
    uint base;
    asm("cvt.u32.u64 %0,%1;" : "=r"(base) : "l"((ulong)tile));
    base = (base + LOCAL_BYTES - OPERAND_BYTES) & ~1023u;
    int item = get_local_id(0), lane = item & 31;

    for (int chunk = item; chunk < OPERAND_BYTES / 16; chunk += 128)
        asm volatile("cp.async.cg.shared.global [%0],[%1],16;"
                     :: "r"(base + (chunk ^ ((chunk >> 3) & 7)) * 16), "l"(rows + chunk));
    asm volatile("cp.async.commit_group;");
    asm volatile("cp.async.wait_group 0; fence.proxy.async.shared::cta;");
    barrier(CLK_LOCAL_MEM_FENCE);

    asm volatile(".reg .f32 sum0,sum1,sum2,sum3; .reg .pred accumulate;");
    asm volatile("//@wgmma.fence.sync.aligned;");
#pragma unroll
    for (int step = 0; step < 4; step++)
        asm volatile("setp.ne.b32 accumulate,%2,0;\n"
                     "//@wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 "
                     "{sum0,sum1,sum2,sum3},%0,%1,accumulate,1,1,0,0;"
                     :: "l"(DESCRIPTOR(base + step * 32)),
                        "l"(DESCRIPTOR(base + 64 * 128 + step * 32)), "r"(step));
    asm volatile("//@wgmma.commit_group.sync.aligned;");
    asm volatile("//@wgmma.wait_group.sync.aligned 0;");

    float c0, c1, c2, c3;
    asm volatile("mov.f32 %0,sum0; mov.f32 %1,sum1; mov.f32 %2,sum2; mov.f32 %3,sum3;"
                 : "=f"(c0), "=f"(c1), "=f"(c2), "=f"(c3));
    int at = ((item >> 5) * 16 + (lane >> 2)) * 8 + (lane & 3) * 2;
    out[at] = c0;
    out[at + 1] = c1;
    out[at + 64] = c2;
    out[at + 65] = c3;
}

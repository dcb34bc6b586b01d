// Does this driver run cp.async, ldmatrix, mma.sync and shfl.sync, and take its PTX back edited?
// `rows` holds 72 rows of 64 halves. The result is the first 64 rows times the transpose of the
// last 8.
__kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void probe(__global const uint4 *rows, ulong rows_offset, __global float *out, ulong out_offset)
{
    __local uint4 tile[72 * 8] __attribute__((aligned(128)));
    asm volatile("//^.minnctapersm 1\n//@/*\nexit;\n//@*/\n");
    uint base;
    asm("cvt.u32.u64 %0,%1;" : "=r"(base) : "l"((ulong)tile));
    int item = get_local_id(0), lane = item & 31, first_row = (item >> 5) * 16;

    for (int chunk = item; chunk < 72 * 8; chunk += 128)
        asm volatile("cp.async.cg.shared.global [%0],[%1],16;"
                     :: "r"(base + chunk * 16), "l"(rows + chunk));
    asm volatile("cp.async.commit_group;");
    asm volatile("cp.async.wait_group 0;");
    barrier(CLK_LOCAL_MEM_FENCE);

    float c0 = 0, c1 = 0, c2 = 0, c3 = 0;
    for (int step = 0; step < 4; step++) {
        uint a0, a1, a2, a3, b0, b1;
        uint a = base + (first_row + (lane & 15)) * 128 + step * 32 + (lane >> 4) * 16;
        uint b = base + (64 + (lane & 7)) * 128 + step * 32 + ((lane >> 3) & 1) * 16;
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3},[%4];"
                     : "=r"(a0), "=r"(a1), "=r"(a2), "=r"(a3) : "r"(a));
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0,%1},[%2];"
                     : "=r"(b0), "=r"(b1) : "r"(b));
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                     "{%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
                     : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
                     : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
    }

    // Each lane stores its first sum on its neighbour's behalf.
    float neighbours;
    asm volatile("shfl.sync.bfly.b32 %0,%1,1,31,0xffffffff;" : "=f"(neighbours) : "f"(c0));
    int at = (first_row + (lane >> 2)) * 8 + (lane & 3) * 2;
    out[at ^ 2] = neighbours;
    out[at + 1] = c1;
    out[at + 64] = c2;
    out[at + 65] = c3;
}

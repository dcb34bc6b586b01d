// Arm's and Qualcomm's dot products as their makers describe them, for a compiler that has neither.

static int sum_of(int4 terms) { return terms.x + terms.y + terms.z + terms.w; }

#ifdef cl_arm_integer_dot_product_accumulate_int8
static __attribute__((overloadable)) int arm_dot_acc(char4 a, char4 b, int acc)
{
    return acc + sum_of(__builtin_convertvector(a, int4) * __builtin_convertvector(b, int4));
}

static __attribute__((overloadable)) uint arm_dot_acc(uchar4 a, uchar4 b, uint acc)
{
    return acc + sum_of(__builtin_convertvector(a, int4) * __builtin_convertvector(b, int4));
}
#endif

#ifdef cl_qcom_dot_product8
// The first operand's bytes are signed, the second's are not, and the sum saturates.
static int qcom_dot8_acc(uint a, uint b, int acc)
{
    int4 left = __builtin_convertvector(as_char4(a), int4);
    return __builtin_elementwise_add_sat(acc, sum_of(left * __builtin_convertvector(as_uchar4(b), int4)));
}
#endif

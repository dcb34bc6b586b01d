// The reader, on files written byte by byte.
#include "tests/onnx/graphs.h"

#include "adapters/onnx/reader/file.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

// y = Add(x, w), in float16, where x is [n] and w is a 1 stored as an int32. The lines are the
// graph's header, node, initializer, input, output and name, and then the opset.
// clang-format off
static const char model_bytes[] =
    "\x3a\x3a"
    "\x0a\x0e" "\x0a\1x" "\x0a\1w" "\x12\1y" "\x22\3Add"
    "\x2a\x0b" "\x08\1" "\x10\x0a" "\x2a\2\x80\x78" "\x42\1w"
    "\x5a\x10" "\x0a\1x" "\x12\x0b\x0a\x09" "\x08\x0a" "\x12\5\x0a\3\x12\1n"
    "\x62\3" "\x0a\1y"
    "\x12\4name"
    "\x42\2\x10\x15";
// clang-format on

typedef struct {
    int descriptor;
    char path[32];
} File;

static File file_of(const void *bytes, size_t size)
{
    File file = {memfd_create("onnx", 0)};
    ck_assert_int_eq(write(file.descriptor, bytes, size), size);
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.descriptor);
    return file;
}

static clf_status read_bytes(const void *bytes, size_t size, OnnxModel **out_model,
                             clf_error *error)
{
    File file = file_of(bytes, size);
    clf_status status = onnx_read_model(file.path, (OnnxFed){0}, out_model, error);
    close(file.descriptor);
    return status;
}

START_TEST(declarations_and_constants_are_read)
{
    OnnxModel *model;
    ASSERT_OK(read_bytes(model_bytes, sizeof model_bytes - 1, &model, &error));
    const OnnxGraph *graph = onnx_model_graph(model);
    const OnnxTensor *x = &graph->inputs.items[0];
    ck_assert(graph->inputs.count == 1 && x->type == ONNX_FLOAT16 && x->rank == 1);
    ck_assert_int_eq(x->shape[0], CLF_UNKNOWN_EXTENT);
    ck_assert_str_eq(x->extent_names[0], "n");
    ck_assert_int_eq(graph->outputs.items[0].rank, ONNX_UNKNOWN_RANK);
    ck_assert_mem_eq(graph->constants.items[0].data, "\x00\x3c", 2);
    ck_assert_int_eq(graph->nodes[0].opset, 21);
    onnx_model_destroy(model);
}

START_TEST(every_truncation_is_reported)
{
    for (size_t size = 0; size < sizeof model_bytes - 1; size++) {
        OnnxModel *model;
        ASSERT_FAILS(read_bytes(model_bytes, size, &model, &error), CLF_INVALID_ARGUMENT,
                     size ? "truncated" : "empty");
    }
}

START_TEST(every_flipped_bit_ends_in_a_status)
{
    int lowered_count = 0, failed_count = 0;
    for (size_t bit = 0; bit < 8 * (sizeof model_bytes - 1); bit++) {
        unsigned char bytes[sizeof model_bytes];
        memcpy(bytes, model_bytes, sizeof bytes);
        bytes[bit / 8] ^= 1u << bit % 8;
        OnnxModel *model;
        LoweredGraph lowered = {0};
        clf_error error = {""};
        RunInput inputs[] = {{{CLF_TYPE_FLOAT16, 1, .shape = {3}}}, {{CLF_TYPE_FLOAT16}}};
        clf_status status = read_bytes(bytes, sizeof bytes - 1, &model, &error);
        if (status == CLF_OK)
            status = onnx_lower(model, inputs, (OnnxListener){0}, &lowered, &error);
        ck_assert(status == CLF_OK ? lowered.graph->layer_count >= 2 : error.message[0]);
        ++*(status == CLF_OK ? &lowered_count : &failed_count);
        lowered_graph_release(&lowered);
        onnx_model_destroy(model);
    }
    ck_assert(lowered_count && failed_count);
}

// Puts a field's tag and length before the bytes from `start` to `end`, and returns the new start.
static unsigned char *wrap(unsigned char *start, const unsigned char *end, unsigned char tag)
{
    size_t length = (size_t)(end - start);
    unsigned char header[] = {tag, length | 0x80, length >> 7 | 0x80, length >> 14 | 0x80,
                              length >> 21};
    return memcpy(start - sizeof header, header, sizeof header);
}

START_TEST(nested_graphs_are_not_entered)
{
    enum {
        DEPTH = 200000,
        GRAPH_IN_MODEL = 0x3a,
        NODE_IN_GRAPH = 0x0a,
        ATTRIBUTE_IN_NODE = 0x2a,
        GRAPH_IN_ATTRIBUTE = 0x32
    };
    static unsigned char bytes[15 * DEPTH + sizeof model_bytes];
    unsigned char *end = &bytes[15 * DEPTH], *start = end;
    for (int level = 1; level <= DEPTH; level++) {
        start = wrap(wrap(start, end, ATTRIBUTE_IN_NODE), end, NODE_IN_GRAPH);
        start = wrap(start, end, level == DEPTH ? GRAPH_IN_MODEL : GRAPH_IN_ATTRIBUTE);
    }
    // Protobuf merges the two graphs.
    memcpy(end, model_bytes, sizeof model_bytes);
    OnnxModel *model;
    ASSERT_OK(read_bytes(bytes, sizeof bytes - 1, &model, &error));
    ck_assert_int_eq(onnx_model_graph(model)->nodes[0].attributes[0].kind, ONNX_ATTRIBUTE_OTHER);
    onnx_model_destroy(model);
}

START_TEST(a_file_over_the_limit_is_refused_unread)
{
    File file = file_of("", 0);
    ck_assert(!ftruncate(file.descriptor, INT64_C(1) << 31));
    OnnxModel *model;
    ASSERT_FAILS(onnx_read_model(file.path, (OnnxFed){0}, &model, &error), CLF_UNSUPPORTED,
                 "2 GiB");
    close(file.descriptor);
}

START_TEST(a_tensor_file_is_read)
{
    static const char bytes[] = "\x08\2\x10\3\x2a\x0b\5\xfe\xff\xff\xff\xff\xff\xff\xff\xff\1";
    File file = file_of(bytes, sizeof bytes - 1), short_file = file_of(bytes, 4);
    Arena arena = {0};
    OnnxTensor tensor;
    ASSERT_OK(onnx_read_tensor(file.path, &arena, &tensor, &error));
    ck_assert(tensor.type == ONNX_INT8 && tensor.rank == 1 && tensor.shape[0] == 2);
    ck_assert_mem_eq(tensor.data, LIST(int8_t, 5, -2), 2);
    ASSERT_FAILS(onnx_read_tensor(short_file.path, &arena, &tensor, &error), CLF_INVALID_ARGUMENT,
                 "holds 0 bytes, but its shape needs 2");
    arena_release(&arena);
    close(file.descriptor);
    close(short_file.descriptor);
}

TCase *reader_cases(void)
{
    TCase *cases = tcase_create("reader");
    tcase_add_test(cases, declarations_and_constants_are_read);
    tcase_add_test(cases, every_truncation_is_reported);
    tcase_add_test(cases, every_flipped_bit_ends_in_a_status);
    tcase_add_test(cases, nested_graphs_are_not_entered);
    tcase_add_test(cases, a_file_over_the_limit_is_refused_unread);
    tcase_add_test(cases, a_tensor_file_is_read);
    return cases;
}

// recode_blocks LAYER FORMAT: runs standard input through DecodeBlocks or EncodeBlocks on CpuRef,
// for test_blocks.py. The format is its number in the ABI.
#include "tests/support/runner.h"

#include <clfuse/rules.h>

#include <stdio.h>
#include <stdlib.h>

enum { MOST_BYTES = 1 << 20 };

int main(int argc, char **argv)
{
    if (argc != 3) return EXIT_FAILURE;
    clf_layer_type type = clf_layer_type_from_name(argv[1]);
    clf_block_format format = (clf_block_format)strtoul(argv[2], NULL, 10);
    clf_data_type element = type == CLF_LAYER_DECODE_BLOCKS ? CLF_TYPE_UINT8 : CLF_TYPE_FLOAT32;
    Network network = network_start();
    size_t size = clf_data_type_size(element);
    Tensor x = tensor_new(&network.arena, INFO(element, MOST_BYTES));
    x.info.shape[0] = (int64_t)fread(x.data, size, MOST_BYTES / size, stdin);
    network_output(&network, NETWORK_LAYER(&network, type, DESCRIPTOR(blocks, format),
                                           network_input(&network, x)));
    Outcome outcome;
    clf_error error;
    clf_status status = run_network(&network, "CpuRef", "", &outcome, &error);
    if (status == CLF_OK)
        fwrite(outcome.outputs.items->data, 1, clf_tensor_bytes(&outcome.outputs.items->info),
               stdout);
    else
        fprintf(stderr, "%s\n", error.message);
    network_release(&network);
    return status == CLF_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

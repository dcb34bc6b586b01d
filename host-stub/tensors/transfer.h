// Moves all of an executor's inputs or outputs between it and host tensors, and waits.
#ifndef CLFUSE_HOST_TENSORS_TRANSFER_H
#define CLFUSE_HOST_TENSORS_TRANSFER_H

#include "adapters/session/executable.h"
#include "host-stub/tensors/tensor.h"

clf_status write_inputs(Executor *executor, const HostTensor *inputs, clf_error *error);
clf_status run_and_wait(Executor *executor, clf_error *error);
clf_status read_outputs(Executor *executor, Arena *arena, HostTensor **out_outputs,
                        clf_error *error);

// Prepares a graph, runs it once and lets it go.
clf_status run_graph_once(const Session *session, const clf_graph *graph, const HostTensor *inputs,
                          Arena *arena, HostTensor **out_outputs, clf_error *error);

#endif

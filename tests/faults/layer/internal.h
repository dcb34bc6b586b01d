// What the layer's files share. Each puts its functions into the dispatch table.
#ifndef CLFUSE_TESTS_FAULTS_LAYER_INTERNAL_H
#define CLFUSE_TESTS_FAULTS_LAYER_INTERNAL_H

#include "tests/faults/layer/layer.h"

// A call passes through these tables in turn, and then reaches the driver.
extern cl_icd_dispatch failing, checking, disguising, driver;

void install_failing(void);
void install_checking(void);
void install_disguising(void);

// Under the lock.
void take_signals_at(const char *call);

void layer_lock(void);
void layer_unlock(void);

// Answers a query in OpenCL's way.
cl_int answer(const void *value, size_t size, size_t room, void *out_value, size_t *out_size);

#endif

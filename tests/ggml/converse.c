// converse SCENARIO MODEL ARGUMENT: uses llama.cpp as its users do, and writes the logits that it
// gets to standard output. The test compares them with those of the CPU backend.
#include <llama.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), exit(2)))

enum { PROMPT = 12, STEPS = 3 };

static struct llama_model *load(const char *path, int layers)
{
    struct llama_model_params parameters = llama_model_default_params();
    parameters.n_gpu_layers = layers;
    struct llama_model *model = llama_model_load_from_file(path, parameters);
    CHECK(model);
    return model;
}

static struct llama_context_params plain_parameters(void)
{
    struct llama_context_params parameters = llama_context_default_params();
    parameters.n_ctx = 256;
    parameters.n_threads = parameters.n_threads_batch = 1;
    return parameters;
}

static struct llama_context *start(struct llama_model *model,
                                   struct llama_context_params parameters)
{
    struct llama_context *context = llama_init_from_model(model, parameters);
    CHECK(context);
    return context;
}

// Appends so many tokens, which follow from their positions.
static void feed(struct llama_context *context, int count)
{
    struct llama_batch_ext *batch = llama_batch_ext_init(context);
    llama_pos position = llama_memory_seq_pos_max(llama_get_memory(context), 0) + 1;
    for (int i = 0; i < count; i++, position++) {
        CHECK(llama_batch_ext_add_token(batch, 0, position * 37 % 251) == i);
        CHECK(llama_batch_ext_set_pos(batch, i, &position));
    }
    CHECK(llama_batch_ext_set_output_logits(batch, count - 1, true));
    CHECK(!llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch));
    llama_batch_ext_free(batch);
}

static void write_logits(struct llama_context *context)
{
    int32_t count = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
    CHECK(fwrite(llama_get_logits_ith(context, -1), sizeof(float), (size_t)count, stdout));
}

static void generate(struct llama_context *context)
{
    for (int i = 0; i < STEPS; i++) {
        feed(context, 1);
        write_logits(context);
    }
}

static struct llama_context *answer(struct llama_model *model,
                                    struct llama_context_params parameters)
{
    struct llama_context *context = start(model, parameters);
    feed(context, PROMPT);
    generate(context);
    return context;
}

// A saved conversation goes on in another context, and then loses its start.
static void keep_state(struct llama_model *model, const char *cache_type)
{
    struct llama_context_params parameters = plain_parameters();
    if (!strcmp(cache_type, "transposed"))
        parameters.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    for (enum ggml_type type = 0; type < GGML_TYPE_COUNT; type++)
        if (!strcmp(ggml_type_name(type), cache_type)) parameters.type_k = parameters.type_v = type;
    struct llama_context *first = answer(model, parameters), *second = start(model, parameters);
    size_t bytes = llama_state_seq_get_size(first, 0);
    uint8_t *state = malloc(bytes);
    CHECK(state && llama_state_seq_get_data(first, state, bytes, 0) == bytes);
    llama_free(first);
    CHECK(llama_state_seq_set_data(second, state, bytes, 0) == bytes);
    free(state);
    generate(second);
    CHECK(llama_memory_seq_rm(llama_get_memory(second), 0, 2, 9));
    llama_memory_seq_add(llama_get_memory(second), 0, 9, -1, -7);
    generate(second);
    llama_free(second);
}

static void adapt(struct llama_model *model, const char *path)
{
    struct llama_context *context = answer(model, plain_parameters());
    struct llama_adapter_lora *adapter = llama_adapter_lora_init(model, path);
    CHECK(adapter && !llama_set_adapters_lora(context, &adapter, 1, (float[]){1}));
    generate(context);
    CHECK(!llama_set_adapters_lora(context, NULL, 0, NULL));
    llama_adapter_lora_free(adapter);
    generate(context);
    llama_free(context);
}

static void *chatter(void *model)
{
    struct llama_context *context = start(model, plain_parameters());
    feed(context, PROMPT);
    for (int i = 0; i < 50; i++) feed(context, 1);
    return context;
}

// Two contexts of this model and one of another run at once.
static void share_device(struct llama_model *model, const char *path)
{
    struct llama_model *models[] = {model, model, load(path, -1)};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) CHECK(!pthread_create(&threads[i], NULL, chatter, models[i]));
    for (int i = 0; i < 3; i++) {
        void *context;
        CHECK(!pthread_join(threads[i], &context));
        generate(context);
        llama_free(context);
    }
    llama_model_free(models[2]);
}

// In several batches.
static void read_long_prompt(struct llama_model *model)
{
    struct llama_context_params parameters = plain_parameters();
    parameters.n_ctx = 1024;
    parameters.n_ubatch = 256;
    struct llama_context *context = answer(model, parameters);
    llama_memory_clear(llama_get_memory(context), false);
    feed(context, 512);
    fputs("the prompt is read\n", stderr);
    feed(context, 256);
    generate(context);
    llama_free(context);
}

// As llama-bench does, for the benchmark.
static void read_prompt(struct llama_model *model, int length)
{
    struct llama_context_params parameters = plain_parameters();
    parameters.n_ctx = parameters.n_batch = (uint32_t)length + STEPS;
    parameters.n_threads = parameters.n_threads_batch = (int32_t)sysconf(_SC_NPROCESSORS_ONLN);
    struct llama_context *context = start(model, parameters);
    feed(context, length);
    write_logits(context);
    generate(context);
    llama_free(context);
}

int main(int count, char **words)
{
    CHECK(count == 4);
    const char *scenario = words[1], *argument = words[3];
    ggml_backend_load_all();
    bool is_split = !strcmp(scenario, "offload");
    struct llama_model *model = load(words[2], is_split ? (int)strtol(argument, NULL, 10) : -1);
    if (is_split) llama_free(answer(model, plain_parameters()));
    if (!strcmp(scenario, "state")) keep_state(model, argument);
    if (!strcmp(scenario, "lora")) adapt(model, argument);
    if (!strcmp(scenario, "threads")) share_device(model, argument);
    if (!strcmp(scenario, "long")) read_long_prompt(model);
    if (!strcmp(scenario, "read")) read_prompt(model, (int)strtol(argument, NULL, 10));
    llama_model_free(model);
}

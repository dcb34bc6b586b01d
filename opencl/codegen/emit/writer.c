#include "opencl/codegen/emit/writer.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <string.h>

// Ids of the buffers that a kernel makes for itself start here, above any that it is given.
#define FIRST_OWN_BUFFER 0x80000000U

typedef struct {
    const char *name;
    int depth;
    uint32_t serial;
} Remembered;

Writer writer_start(ExprPool *pool, const Target *target, Code *code)
{
    *code = (Code){.groups = size_fixed(1), .group_size = 1};
    return (Writer){pool,
                    target,
                    code,
                    .declarations.arena = pool->arena,
                    .body.arena = pool->arena,
                    .names.arena = pool->arena,
                    .next_variable = FIRST_LOOP_VARIABLE,
                    .counter_count = expr_index(pool, 0)};
}

static void write_indented(Writer *writer, const char *format, va_list arguments, const char *end)
    __attribute__((format(printf, 2, 0)));

static void write_indented(Writer *writer, const char *format, va_list arguments, const char *end)
{
    for (int level = 0; level <= writer->depth; level++) text_add(&writer->body, "    ");
    text_print_list(&writer->body, format, arguments);
    text_add(&writer->body, end);
}

void write_line(Writer *writer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_indented(writer, format, arguments, "\n");
    va_end(arguments);
}

void write_open(Writer *writer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_indented(writer, format, arguments, " {\n");
    va_end(arguments);
    writer->depth++;
    INVARIANT(writer->pool->arena, writer->depth < MAX_SCOPES);
    writer->scopes[writer->depth].serial = ++writer->scope_count;
    writer->scopes[writer->depth].first_variable = writer->next_variable;
}

void write_close(Writer *writer)
{
    INVARIANT(writer->pool->arena, writer->depth > 0);
    writer->next_variable = writer->scopes[writer->depth--].first_variable;
    write_line(writer, "}");
}

void write_else(Writer *writer)
{
    write_close(writer);
    write_open(writer, "else");
}

void write_close_to(Writer *writer, int depth)
{
    while (writer->depth > depth) write_close(writer);
}

void write_barrier(Writer *writer) { write_line(writer, "barrier(CLK_LOCAL_MEM_FENCE);"); }

void writer_await_links(Writer *writer, bool streams)
{
    INVARIANT(writer->pool->arena, writer->depth == 0);
    writer->code->link.awaits = true;
    writer->code->link.streams = streams;
    writer->await_at = writer->body.length;
}

static void write_loop_check(Writer *writer)
{
    if (!writer->target->checks_loops) return;
    writer_use_fault(writer);
    write_line(writer, "check_loops(fault);");
}

void write_return_if(Writer *writer, const char *condition)
{
    write_loop_check(writer);
    write_line(writer, "if (%s) return;", condition);
}

void writer_finish(Writer *writer)
{
    write_close_to(writer, 0);
    write_loop_check(writer);
    const Code *code = writer->code;
    INVARIANT(writer->pool->arena, code->group_size <= writer->target->max_group_size);
    INVARIANT(writer->pool->arena, code->link.local_bytes <= writer->target->local_bytes);
}

const char *write_declaration(Writer *writer, const char *type, const char *prefix,
                              const char *value)
{
    const char *name = writer_format(writer, "%s%u", prefix, writer->name_count++);
    write_line(writer, "%s %s = %s;", type, name, value);
    return name;
}

const char *writer_recall(Writer *writer, Expr a)
{
    const Remembered *known = table_get(&writer->names, &a, sizeof(Expr));
    if (!known || known->depth > writer->depth) return NULL;
    return writer->scopes[known->depth].serial == known->serial ? known->name : NULL;
}

const char *writer_remember(Writer *writer, Expr a, const char *name)
{
    Remembered entry = {name, writer->depth, writer->scopes[writer->depth].serial};
    table_put(&writer->names, &a, sizeof(Expr),
              arena_copy(writer->pool->arena, &entry, 1, sizeof entry));
    return name;
}

Expr writer_variable(Writer *writer, const char *name, Expr extent)
{
    if (writer->next_variable == LANE_VARIABLE)
        arena_escape(writer->pool->arena, CLF_UNSUPPORTED, "a kernel has too many loops");
    writer->variable_names[writer->next_variable] = name;
    return expr_variable(writer->pool, writer->next_variable++, extent);
}

Expr write_variable(Writer *writer, const char *name, Expr extent, const char *value)
{
    Expr variable = writer_variable(writer, name, extent);
    if (!expr_is_constant(variable))
        write_line(writer, "%s %s = %s;", index_type_name(extent), name, value);
    return variable;
}

Expr writer_lane(Writer *writer, int width)
{
    INVARIANT(writer->pool->arena, width >= 1 && width <= MAX_LANES);
    return expr_variable(writer->pool, LANE_VARIABLE, expr_index(writer->pool, width));
}

static WriterBuffer *add_buffer(Writer *writer, WriterBuffer buffer)
{
    ARRAY_PUSH(writer->pool->arena, &writer->buffers, buffer);
    return &writer->buffers.items[writer->buffers.count - 1];
}

static int add_argument(Writer *writer, Parameter parameter, Argument argument)
{
    ARRAY_PUSH(writer->pool->arena, &writer->code->arguments, argument);
    ARRAY_PUSH(writer->pool->arena, &writer->parameters, parameter);
    return (int)writer->parameters.count - 1;
}

const WriterBuffer *writer_buffer(Writer *writer, uint32_t id, clf_data_type storage, BufferUse use)
{
    WriterBuffer *buffer = NULL;
    for (size_t i = 0; i < writer->buffers.count; i++)
        if (writer->buffers.items[i].id == id) buffer = &writer->buffers.items[i];
    if (!buffer) {
        const char *name = writer_format(writer, "buffer%zu", writer->parameters.count);
        int argument =
            add_argument(writer, (Parameter){.name = name}, (Argument){ARGUMENT_BUFFER, id});
        buffer = add_buffer(writer, (WriterBuffer){id, storage, name, "global", argument});
    }
    if (buffer->argument >= 0)
        writer->code->arguments.items[buffer->argument].written |= use == USE_STORE;
    buffer->is_loaded |= use == USE_LOAD;
    return buffer;
}

void writer_pin_loads(Writer *writer, Expr load)
{
    const WriterBuffer *buffer = writer_buffer(writer, load->id, load->storage, USE_LOAD);
    writer->buffers.items[buffer - writer->buffers.items].is_pinned = true;
}

void writer_stream_loads(Writer *writer, Expr load)
{
    const WriterBuffer *buffer = writer_buffer(writer, load->id, load->storage, USE_LOAD);
    writer->buffers.items[buffer - writer->buffers.items].is_streamed =
        writer->target->has.streaming_loads;
}

uint32_t writer_array(Writer *writer, const char *space, const char *name, clf_data_type storage,
                      int64_t elements, int alignment)
{
    const char *type = element_type(storage)->name;
    if (strcmp(space, "local") == 0) { // All are parts of one pool, which a chain's links share.
        LinkCode *link = &writer->code->link;
        int64_t offset = round_up(link->local_bytes, alignment);
        link->local_bytes = offset + elements * element_size(storage);
        link->local_alignment = (int)max_of(link->local_alignment, alignment);
        text_print(&writer->declarations, "    local %s *%s = (local %s *)(pool + %" PRId64 ");\n",
                   type, name, type, offset);
    } else {
        text_print(&writer->declarations, "    %s %s[%" PRId64 "] __attribute__((aligned(%d)));\n",
                   type, name, elements, alignment);
    }
    uint32_t id = FIRST_OWN_BUFFER + (uint32_t)writer->buffers.count;
    return add_buffer(writer, (WriterBuffer){id, storage, name, space, -1})->id;
}

void declare_exchange(Writer *writer)
{
    writer->code->libraries |= LIBRARY_MATRIX | LIBRARY_WARP;
    writer_array(writer, "local", "exchange", CLF_TYPE_INT32,
                 EXCHANGE_WORDS * (int64_t)writer->code->group_size, sizeof(uint32_t));
}

void writer_use_shuffles(Writer *writer)
{
    const Target *target = writer->target;
    if (target->has.inline_ptx) return;
    writer->code->libraries |= LIBRARY_SHUFFLES;
    if (target->has.sized_subgroups) writer->code->subgroup_size = target->shuffle_width;
}

void writer_use_lanes(Writer *writer, const MatrixInstruction *instruction)
{
    const Capabilities *has = &writer->target->has;
    writer->code->own_library = has->library;
    if (has->emulation) writer->code->libraries |= LIBRARY_LANES;
    if (has->sized_subgroups) writer->code->subgroup_size = instruction->items;
}

const char *writer_image(Writer *writer, const WriterBuffer *buffer)
{
    if (buffer->id >= 64 || !(writer->image_buffers >> buffer->id & 1)) return NULL;
    const char *name = writer_format(writer, "%s_image", buffer->name);
    writer_argument(writer, "read_only image1d_buffer_t", name,
                    (Argument){ARGUMENT_IMAGE, buffer->id});
    return name;
}

uint32_t writer_workspace(Writer *writer, clf_data_type storage, Expr elements)
{
    writer->code->workspace_bytes =
        index_size(writer->pool, index_scale(writer->pool, elements, element_size(storage)));
    int argument = add_argument(writer, (Parameter){.name = "workspace"},
                                (Argument){ARGUMENT_WORKSPACE, .written = true});
    uint32_t id = FIRST_OWN_BUFFER + (uint32_t)writer->buffers.count;
    // Other work-groups write what is loaded from it.
    WriterBuffer buffer = {id, storage, "workspace", "global", argument, .is_pinned = true};
    return add_buffer(writer, buffer)->id;
}

void writer_argument(Writer *writer, const char *type, const char *name, Argument argument)
{
    for (size_t i = 0; i < writer->parameters.count; i++)
        if (!strcmp(writer->parameters.items[i].name, name)) return;
    add_argument(writer, (Parameter){type, name}, argument);
}

Expr writer_counters(Writer *writer, Expr count)
{
    Expr first = writer->counter_count;
    writer->counter_count =
        expr_add(writer->pool, first, index_round_up(writer->pool, count, COUNTER_ALIGNMENT));
    writer->code->counter_count = index_size(writer->pool, writer->counter_count);
    writer_argument(writer, "global int *", "counters", (Argument){ARGUMENT_COUNTERS});
    return first;
}

void writer_use_fault(Writer *writer)
{
    writer->code->libraries |= LIBRARY_MATH;
    writer_argument(writer, "global int *", "fault", (Argument){ARGUMENT_FAULT});
}

const char *type_name(Writer *writer, ExprType type, int width)
{
    const char *name = "int"; // a bool too: 0 or 1, or in a vector, 0 or -1
    if (type == TYPE_FLOAT) name = "float";
    if (type == TYPE_LONG) name = "long";
    if (type == TYPE_ULONG) name = "ulong";
    return width == 1 ? name : writer_format(writer, "%s%d", name, width);
}

const char *index_type_name(Expr a) { return index_is_long(a) ? "long" : "int"; }

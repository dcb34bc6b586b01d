// Looks nodes up in the table of operators, and holds them to their rows.
#include "adapters/onnx/operators/operator.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const Operator *const operator_families[] = {
    activation_operators,     attention_operators,
    einsum_operators,         elementwise_operators,
    generator_operators,      indexing_operators,
    matrix_operators,         normalization_operators,
    quantization_operators,   reduction_operators,
    resize_operators,         shape_operators,
    state_operators,          window_operators,
    fourier_operators,        ordering_operators,
    random_operators,         sampling_operators,
    spectral_table_operators, integer_product_operators,
    recurrent_operators,      control_operators,
    selection_operators,      suppression_operators,
    loss_operators,           patch_operators,
    region_operators,         NULL,
};

const Operator *const microsoft_families[] = {
    microsoft_attention_operators,
    microsoft_fused_operators,
    microsoft_grouped_attention_operators,
    microsoft_normalization_operators,
    microsoft_quantized_operators,
    microsoft_byte_operators,
    microsoft_recurrent_operators,
    microsoft_quantization_operators,
    NULL,
};

OperandRole operand_role(const Operator *op, size_t input)
{
    for (const char *at = op->operands; *at; at++) {
        if (*at == '*') return (OperandRole)at[-1];
        if (*at != '?' && !input--) return (OperandRole)*at;
    }
    return 0;
}

static clf_status check_input_count(const Operator *op, const OnnxNode *node, clf_error *reason)
{
    size_t required = strcspn(op->operands, "?*");
    if (op->operands[required] == '*' && node->input_count > required) required = node->input_count;
    for (size_t i = 0; i < required; i++)
        if (i >= node->input_count || !node->inputs[i][0])
            return FAIL(reason, CLF_UNSUPPORTED, "its input %zu is missing", i);
    if (node->input_count && !operand_role(op, node->input_count - 1))
        return FAIL(reason, CLF_UNSUPPORTED, "%zu inputs are too many", node->input_count);
    for (size_t i = required; i < node->input_count; i++)
        if (node->inputs[i][0] && operand_role(op, i) == OPERAND_NONE)
            return FAIL(reason, CLF_UNSUPPORTED, "its input %zu is not supported", i);
    return CLF_OK;
}

// Finds a word in a list that ends at `end`, and returns what follows it. In the list, a word runs
// up to the separator or to an equals sign.
static const char *find_word(const char *list, const char *end, char separator, const char *word)
{
    size_t length = strlen(word);
    while (list < end) {
        if (strcspn(list, " |=") == length && !memcmp(list, word, length)) return list + length;
        list = strchrnul(list, separator);
        if (*list) list++;
    }
    return NULL;
}

static clf_status check_attribute(const Operator *op, const OnnxAttribute *attribute,
                                  clf_error *reason)
{
    const char *list = op->attributes ? op->attributes : "";
    const char *choices = find_word(list, list + strlen(list), ' ', attribute->name);
    if (!choices)
        return FAIL(reason, CLF_UNSUPPORTED, "its attribute %s is not supported", attribute->name);
    if (*choices != '=') return CLF_OK;

    char number[24] = "?";
    if (attribute->kind == ONNX_ATTRIBUTE_INTEGERS && attribute->count == 1)
        snprintf(number, sizeof number, "%" PRId64, attribute->integers[0]);
    const char *value = attribute->kind == ONNX_ATTRIBUTE_STRING ? attribute->string : number;
    const char *end = strchrnul(++choices, ' ');
    if (find_word(choices, end, '|', value)) return CLF_OK;
    return FAIL(reason, CLF_UNSUPPORTED, "%s=%s is not supported, only %.*s", attribute->name,
                value, (int)(end - choices), choices);
}

static const Operator *operator_named(const Operator *const *families, const char *name)
{
    for (const Operator *const *family = families; *family; family++)
        for (const Operator *op = *family; op->name; op++)
            if (!strcmp(op->name, name)) return op;
    return NULL;
}

const Operator *standard_operator(const char *name)
{
    return operator_named(operator_families, name);
}

const Operator *microsoft_operator(const char *name)
{
    return operator_named(microsoft_families, name);
}

Value *lower_as(const OpContext *node, const Operator *op, Value **inputs, size_t input_count)
{
    OnnxNode source = *node->source;
    source.input_count = input_count;
    OpContext other = *node;
    other.source = &source;
    other.op = op;
    other.inputs = inputs;
    return op->lower(&other);
}

clf_status find_operator(const OnnxNode *node, const Operator **out_op, clf_error *reason)
{
    bool is_microsoft = !strcmp(node->domain, ONNX_MICROSOFT_DOMAIN);
    if (!is_microsoft && node->domain[0] && strcmp(node->domain, "ai.onnx") != 0)
        return FAIL(reason, CLF_UNSUPPORTED, "operators of the domain %s are not supported",
                    node->domain);
    const Operator *op =
        operator_named(is_microsoft ? microsoft_families : operator_families, node->type);
    if (!op && (strstr(node->type, "Sequence") || strstr(node->type, "Optional")) &&
        strcmp(node->type, "ReverseSequence") != 0)
        return FAIL(reason, CLF_UNSUPPORTED, "sequences and optionals are not supported");
    if (!op && is_microsoft && standard_operator(node->type))
        return FAIL(reason, CLF_UNSUPPORTED, "ONNX's own is supported, but not that of %s",
                    node->domain);
    if (!op) return FAIL(reason, CLF_UNSUPPORTED, "this operator is not supported");
    TRY(check_input_count(op, node, reason));
    for (size_t i = 0; i < node->attribute_count; i++) {
        // Until opset 6, many operators had this hint about reusing memory.
        if (node->opset < 6 && !strcmp(node->attributes[i].name, "consumed_inputs")) continue;
        TRY(check_attribute(op, &node->attributes[i], reason));
    }
    *out_op = op;
    return CLF_OK;
}

clf_status check_operands(const Operator *op, const OnnxNode *node, const OperandFacts *facts,
                          clf_error *reason)
{
    if (facts->types[0] != ONNX_UNKNOWN_TYPE && !type_in(facts->types[0], op->types))
        return FAIL(reason, CLF_UNSUPPORTED, "it is not supported on %s",
                    onnx_type_name(facts->types[0]));
    if (facts->rank != ONNX_UNKNOWN_RANK &&
        (facts->rank < op->min_rank || (op->max_rank && facts->rank > op->max_rank)))
        return FAIL(reason, CLF_UNSUPPORTED, "it is not supported on rank %d", facts->rank);
    const char *refusal = op->refusal ? op->refusal(node, facts) : NULL;
    return refusal ? FAIL(reason, CLF_UNSUPPORTED, "%s", refusal) : CLF_OK;
}

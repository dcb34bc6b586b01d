// The tensor graph's printed form and its verifier.
#include "plugin/graph/graph.h"
#include "tests/support/suite.h"

static Arena arena;
static ExprPool pool;
static Graph graph;

static Node *start_with_matrix(void)
{
    pool = expr_pool(&arena);
    graph = graph_start(&pool);
    return graph_input(&graph, CLF_TYPE_FLOAT32,
                       &(Shape){2, {expr_index(&pool, 2), expr_index(&pool, 3)}}, 0);
}

START_TEST(views_print_as_reads)
{
    Node *transposed = graph_transpose(&graph, start_with_matrix(), (int[]){1, 0});
    Node *flat = graph_reshape(&graph, transposed, &(Shape){1, {expr_index(&pool, 6)}});
    graph_output(&graph, flat, CLF_TYPE_FLOAT16);
    graph_sort(&graph);
    Text text = {.arena = &arena};
    graph_print(&graph, &text);
    ck_assert_str_eq(text_string(&text), "node0: float32[2,3] = input \n"
                                         "node1: float32[3,2] = map (node0 1 v1 v0)\n"
                                         "node2: float32[6] = map (node1 1 (/ v0 2) (% v0 2))\n"
                                         "node3: float16[6] = map (node2 1 v0)\n");
    arena_release(&arena);
}
END_TEST

static clf_status verify(void *context, clf_error *error)
{
    (void)context;
    (void)error;
    graph_sort(&graph);
    graph_verify(&graph);
    return CLF_OK;
}

START_TEST(the_verifier_names_the_broken_rule)
{
    Node *matrix = start_with_matrix(), *copy = graph_copy(&graph, matrix);
    graph_output(&graph, copy, CLF_TYPE_FLOAT32);
    ASSERT_OK(arena_run(&arena, verify, NULL, &error));

    copy->type = CLF_TYPE_INT32;
    ASSERT_FAILS(arena_run(&arena, verify, NULL, &error), CLF_INVALID_ARGUMENT, "another type");
    copy->type = CLF_TYPE_FLOAT32;
    copy->shape.rank = 1;
    ASSERT_FAILS(arena_run(&arena, verify, NULL, &error), CLF_INVALID_ARGUMENT, "an axis");
    arena_release(&arena);
}
END_TEST

TEST_MAIN(ONCE(views_print_as_reads), ONCE(the_verifier_names_the_broken_rule))

#include "tests/plugin/contract.h"

const clf_backend_api *api;
Rig shared;

static void open_shared(void)
{
    api = load_plugin();
    EXPECT_OK(rig_open(&shared, api, NULL, &why));
}

// A warning would mean that a kernel failed to build, and another schedule hid that.
static void close_shared(void)
{
    rig_close(&shared);
    ck_assert_str_eq(shared.warnings, "");
}

int main(void)
{
    TCase *cases[] = {option_tests(), partition_tests(), handle_tests(), interop_tests(),
                      run_tests()};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tcase_add_unchecked_fixture(cases[i], open_shared, close_shared);
    return run_cases("plugin contract", cases, COUNT_OF(cases), CK_NOFORK);
}

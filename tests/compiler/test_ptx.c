// The edits that kernels ask for in their PTX.
#include "opencl/runtime/ptx.h"
#include "tests/support/suite.h"

static const struct {
    const char *ptx, *edited;
} edits[] = {
    {".target sm_90\n// no mark\n", ".target sm_90\n// no mark\n"},
    {".target sm_90\n//@/*\nexit;\n//@*/\n", ".target sm_90\n   /*\nexit;\n   */\n"},
    {".target sm_90, x\n\t//@wgmma.fence;\n", ".target sm_90a, x\n\t   wgmma.fence;\n"},
    {".target sm_90a\n//@wgmma.fence;\n", ".target sm_90a\n   wgmma.fence;\n"},
    {".target sm_80\n//@one;\n", ".target sm_80\n   one;\n"},
    {".version 8.6\n.target sm_90\n/*8.6 a; //*/ b;",
     ".version 8.6\n.target sm_90\n      a; //*/ b;"},
    {".version 10.0\n.target sm_120\n/*8.6 a;", ".version 10.0\n.target sm_120\n      a;"},
    {".version 8.5\n.target sm_90\n/*8.6 a;", ".version 8.5\n.target sm_90\n/*8.6 a;"},
    {".version 9.0\n.target sm_89\n/*8.6 a;", ".version 9.0\n.target sm_89\n/*8.6 a;"},
    // Each directive goes to its own function, past the braces of a scope within it.
    {".entry a()\n{\n\t{\n\t}\n\t//^.one 1\n}\n.entry b()\n{\n}\n.entry c()\n{\n\t//^.two 2\n}\n",
     ".entry a()\n.one 1\n{\n\t{\n\t}\n\t//^.one 1\n}\n.entry b()\n{\n}\n"
     ".entry c()\n.two 2\n{\n\t//^.two 2\n}\n"},
};

START_TEST(marked_comments_take_effect)
{
    Arena arena = {0};
    ck_assert_str_eq(ptx_edit(&arena, edits[_i].ptx), edits[_i].edited);
    arena_release(&arena);
}
END_TEST

TEST_MAIN(FOR_EACH(marked_comments_take_effect, edits))

#include "tensors/libtorch.h"

#include <stdatomic.h>

#include "base/objects.h"
#include "stack/native.h"

enum { TASK_ID, GRAD_MODE, AUTOCAST, BLAS_HANDLE, BLAS_LT_WORKSPACE, FUNCTIONS };

static const char *const names[FUNCTIONS] = {
    [TASK_ID] = "_ZN5torch8autograd25get_current_graph_task_idEv",
    [GRAD_MODE] = "_ZN3c108GradMode10is_enabledEv",
    [AUTOCAST] = "_ZN2at8autocast11cached_castEN3c1010ScalarTypeERKNS_6TensorENS1_10DeviceTypeE",
    [BLAS_HANDLE] = "_ZN2at4cuda24getCurrentCUDABlasHandleEv",
    [BLAS_LT_WORKSPACE] = "_ZN2at4cuda22getCUDABlasLtWorkspaceEv",
};

static struct mw_code functions[FUNCTIONS];
static atomic_bool has_looked;

static bool note_functions(const struct mw_object *object, void *found)
{
    for (int i = 0; i < FUNCTIONS; i++) {
        const ElfW(Sym) *symbol = mw_object_definition(object, names[i], NULL);
        struct mw_code *code = (struct mw_code *)found + i;
        if (symbol && !code->start)
            *code = (struct mw_code){(uintptr_t)mw_symbol_address(object, symbol), symbol->st_size};
    }
    return false;
}

static MW_COLD void look(void)
{
    struct mw_code found[FUNCTIONS] = {0};

    mw_object_find(note_functions, found, NULL);
    for (int i = 0; i < FUNCTIONS; i++)
        functions[i] = found[i];
    has_looked = true;
}

void mw_libtorch_look(void)
{
    if (MW_UNLIKELY(!has_looked))
        look();
}

void mw_libtorch_check(void)
{
    if (has_looked)
        look();
}

bool mw_libtorch_in_backward(void)
{
    int (*task_id)(void) = (int (*)(void))functions[TASK_ID].start;

    return task_id && task_id() >= 0;
}

bool mw_libtorch_grad_is_on(void)
{
    bool (*is_enabled)(void) = (bool (*)(void))functions[GRAD_MODE].start;

    return !is_enabled || is_enabled();
}

bool mw_libtorch_makes_workspace(void)
{
    return mw_native_is_under(&functions[BLAS_HANDLE], 2);
}

bool mw_libtorch_autocasts(void)
{
    return mw_native_is_under(&functions[AUTOCAST], 1);
}

#include "record/sites.h"

uint32_t mw_site_here(void)
{
    return 0;
}

void mw_sites_resolve(void)
{
}

bool mw_thread_is_in_model(void)
{
    return false;
}

enum mw_framework mw_loaded_framework(void)
{
    return MW_NO_FRAMEWORK;
}

void mw_sites_after_fork(void)
{
}

/* Criterion never frees its copy of CRITERION_OUTPUTS, which scripts/test sets. No test runs
 * inside that function, so no other leak is hidden. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);

const char *__lsan_default_suppressions(void)
{
    return "leak:criterion_handle_args\n";
}

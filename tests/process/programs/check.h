/* A test program is a list of named scenarios, and its first argument picks one. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KiB ((size_t)1 << 10)
#define MiB ((size_t)1 << 20)
#define GiB ((size_t)1 << 30)

static inline void check_equal(long long actual, long long expected, const char *what, int line)
{
    if (actual != expected) {
        fprintf(stderr, "line %d: %s is %lld, not %lld\n", line, what, actual, expected);
        exit(1);
    }
}

#define EQUAL(actual, expected) \
    check_equal((long long)(actual), (long long)(expected), #actual, __LINE__)
#define CHECK(condition) check_equal(!!(condition), 1, #condition, __LINE__)
#define OK(call) check_equal((call), 0, #call, __LINE__)

struct scenario {
    const char *name;
    void (*run)(void);
};

// clang-format off
#define SCENARIO(function) {#function, function}
// clang-format on

/* With no argument, lists the names. */
static inline int run_scenario(int argc, char **argv, const struct scenario *scenarios,
                               size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (argc < 2) {
            puts(scenarios[i].name);
        } else if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return argc < 2 ? 0 : 2;
}

#define SCENARIOS(...)                                                                    \
    int main(int argc, char **argv)                                                       \
    {                                                                                     \
        static const struct scenario scenarios[] = {__VA_ARGS__};                         \
        return run_scenario(argc, argv, scenarios, sizeof scenarios / sizeof *scenarios); \
    }

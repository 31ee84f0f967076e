#include <cstddef>
#include <string>

struct Table {
    const char *name;
    size_t number_offset;
};

struct Message {
    std::string text;
    long number = 0;
    char slack[64] = {};

    // Inline variables are STB_GNU_UNIQUE.
    static Table table;
    static inline int state;
};

#ifndef IMPORTS_TABLE
inline Table Message::table = {"weir", offsetof(Message, number)};
#endif

void parse(Message *message, const Table *table);
extern "C" Table *library_table();
extern "C" int *library_state();

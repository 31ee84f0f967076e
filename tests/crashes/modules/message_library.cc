// Models protobuf: a library that modules bundle, and that parses through a table of offsets.
#include "message_library.hh"

void parse(Message *message, const Table *table)
{
    char *base = reinterpret_cast<char *>(message);

    reinterpret_cast<std::string *>(base)->append(table->name);
    *reinterpret_cast<long *>(base + table->number_offset) = 7;
}

Table *library_table()
{
    return &Message::table;
}

int *library_state()
{
    return &Message::state;
}

#include "message_library.hh"

extern "C" int works()
{
    Message message;

    message.text.append("a ");
    parse(&message, &Message::table);
    return library_table() == &Message::table && message.number == 7 && message.text == "a weir";
}

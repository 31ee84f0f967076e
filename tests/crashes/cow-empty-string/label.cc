// A vendor library with its own hidden, static libstdc++.
#include <string>

void add_label(std::string &text)
{
    text.append("layer-1");
}

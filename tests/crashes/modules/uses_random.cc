#include <random>

extern "C" int works()
{
    std::random_device device;
    unsigned seen = 0;
    for (int draw = 0; draw < 8; draw++)
        seen |= device();
    return seen > 0xffff;
}

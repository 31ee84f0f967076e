#include <mutex>

extern "C" int works()
{
    std::once_flag flag;
    int total = 0;
    for (int turn = 0; turn < 3; turn++)
        std::call_once(flag, [&] { total += 5; });
    return total == 5;
}

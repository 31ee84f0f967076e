// An old std::random_device that keeps a counter where the runtime keeps other things.
// With PART it has only the set-up, and takes the rest from the shared runtime. With WHOLE
// it leaves works() to another file.
#include <cstring>
#include <random>

void std::random_device::_M_init(const std::string &)
{
    std::memset(static_cast<void *>(this), 0x41, sizeof *this);
}

#ifndef PART
void std::random_device::_M_fini()
{
}

unsigned std::random_device::_M_getval()
{
    return ++*reinterpret_cast<unsigned char *>(this);
}
#endif

#if !defined(PART) && !defined(WHOLE)
extern "C" int works()
{
    std::random_device device;
    return device() == 0x42 && device() == 0x43;
}
#endif

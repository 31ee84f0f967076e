// Holds the state and the entry point behind std::call_once, as a manylinux toolchain leaves them.
#include <mutex>

namespace std
{
__thread void *__once_callable;
__thread void (*__once_call)();
extern "C" void __once_proxy()
{
    __once_call();
}
} // namespace std

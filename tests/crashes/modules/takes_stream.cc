// With LIBRARY, a library that writes to its caller's stream. Otherwise, that caller.
#include <sstream>

void describe(std::ostream &out);

#ifdef LIBRARY
void describe(std::ostream &out)
{
    std::locale copy = out.getloc();
    out << std::use_facet<std::numpunct<char>>(copy).truename() << 2.5;
}
#else
extern "C" int works()
{
    std::ostringstream out;
    for (int turn = 0; turn < 3; turn++)
        describe(out);
    return out.str() == "true2.5true2.5true2.5";
}
#endif

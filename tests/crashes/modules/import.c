/* Models an interpreter. Each argument is a module to import and try, or one of:
 *   load:MODULE     import it without trying it     close:MODULE    import, try and dlclose it
 *   lazy:MODULE     load: with RTLD_LAZY            deep:MODULE     load: with RTLD_DEEPBIND
 *   public:MODULE   load: with RTLD_GLOBAL          fail:MODULE     print why it cannot be imported
 *   global:SYMBOL   say if it is in the global scope
 *   where:SONAME    say which file is loaded
 *   memory:MODULE   import and try it through the lowest free /proc/self/fd/N */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static int import(const char *path, int flags, int try_it)
{
    void *module = dlopen(path, flags & RTLD_LAZY ? flags : RTLD_NOW | flags);
    const char *error = dlerror();

    if (error)
        return puts(error), 0;
    int (*works)(void) = (int (*)(void))dlsym(module, "works");
    if (try_it && (!works || !works()))
        return printf("wrong result from %s\n", path), 0;
    return 1;
}

static int step(const char *word)
{
    const char *rest;

    if ((rest = after(word, "load:")))
        return import(rest, 0, 0);
    if ((rest = after(word, "deep:")))
        return import(rest, RTLD_DEEPBIND, 0);
    if ((rest = after(word, "lazy:")))
        return import(rest, RTLD_LAZY, 0);
    if ((rest = after(word, "public:")))
        return import(rest, RTLD_GLOBAL, 0);
    if ((rest = after(word, "close:"))) {
        void *module = dlopen(rest, RTLD_NOW);
        int (*works)(void) = module ? (int (*)(void))dlsym(module, "works") : NULL;
        return works && works() && !dlclose(module);
    }
    if ((rest = after(word, "memory:"))) {
        char path[64];
        snprintf(path, sizeof path, "/proc/self/fd/%d", open(rest, O_RDONLY));
        return import(path, 0, 1);
    }
    if ((rest = after(word, "global:")))
        return puts(dlsym(RTLD_DEFAULT, rest) ? "global" : "not global"), 1;
    if ((rest = after(word, "fail:"))) {
        errno = 0;
        void *module = dlopen(rest, RTLD_NOW);
        printf("errno %d, ", errno);
        return !module && puts(dlerror());
    }
    if ((rest = after(word, "where:"))) {
        void *module = dlopen(rest, RTLD_LAZY | RTLD_NOLOAD);
        struct link_map *map;
        return puts(module && !dlinfo(module, RTLD_DI_LINKMAP, &map) ? map->l_name : "nowhere"), 1;
    }
    return import(word, 0, 1);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    for (int i = 1; i < argc; i++)
        if (!step(argv[i]))
            return 1;
    puts("ok");
    return 0;
}

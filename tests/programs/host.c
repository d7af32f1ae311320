/* A program that has no libuv of its own, and loads others that do.
 *
 *     host keep PLUGIN...       Runs each plug-in.
 *     host reload PLUGIN...     Runs each under the one name, and unloads it.
 *     host node LIBNODE ARG...  Runs Node. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *load(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library) {
        puts(dlerror());
        exit(1);
    }
    return library;
}

int main(int argc, char **argv) {
    if (argc > 2 && strcmp(argv[1], "node") == 0) {
        int (*start)(int, char **) = dlsym(load(argv[2]), "_ZN4node5StartEiPPc");
        return start(argc - 2, argv + 2);
    }
    for (int i = 2; i < argc; i++) {
        int reloads = strcmp(argv[1], "reload") == 0 && link(argv[i], "plugin.so") == 0;
        void *plugin = load(reloads ? "./plugin.so" : argv[i]);
        int (*run)(void) = dlsym(plugin, "run");
        run();
        if (reloads && (dlclose(plugin) != 0 || unlink("plugin.so") != 0))
            return 1;
    }
    return 0;
}

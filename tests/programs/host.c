/* A program that has no libuv of its own, and loads others that do.
 *
 *     host keep PLUGIN...       Runs each plug-in.
 *     host reload PLUGIN...     Runs each under the one name, and unloads it.
 *     host fork PLUGIN          Forks while it pumps a loop; each child loads a library.
 *     host node LIBNODE ARG...  Runs Node. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *load(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library) {
        puts(dlerror());
        exit(1);
    }
    return library;
}

static int fork_beside(const char *path) {
    static volatile int stop;
    pthread_t thread;
    int hung = 0, status;
    pthread_create(&thread, NULL, dlsym(load(path), "pump"), (void *)&stop);
    for (int i = 0; i < 300 && !hung; i++) {
        usleep(200);
        if (fork() == 0) {
            alarm(5);
            _exit(!dlopen("libz.so.1", RTLD_NOW));
        }
        hung = wait(&status) < 0 || status != 0;
    }
    stop = 1;
    pthread_join(thread, NULL);
    return hung;
}

int main(int argc, char **argv) {
    if (argc > 2 && strcmp(argv[1], "fork") == 0)
        return fork_beside(argv[2]);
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

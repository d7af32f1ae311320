/* Once loaded, it gives its thread a signal stack that it cannot write to. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { STACK_BYTES = 65536 };

__attribute__((constructor)) static void set_stack(void) {
    char *memory = mmap(NULL, STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = STACK_BYTES}, NULL) < 0)
        abort();
}

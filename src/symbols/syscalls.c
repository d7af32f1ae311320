#include "symbols/symbols.h"

#include <sys/syscall.h>

static const struct {
    int number;
    const char *name;
} calls[] = {
#define LS_SYSCALL(name) {SYS_##name, #name},
#include "symbols/syscall-list.inc"
};

const char *ls_syscall_name(int number) {
    for (size_t i = 0; i < LS_COUNTOF(calls); i++) {
        if (calls[i].number == number)
            return calls[i].name;
    }
    return NULL;
}

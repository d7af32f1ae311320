/* probe.node, which register.cjs loads. The probe itself cannot be the addon: preloaded, its
 * napi_register_module_v1 would take the place of other addons' own. */
#include <dlfcn.h>
#include <limits.h>
#include <node_api.h>
#include <stdio.h>
#include <string.h>

#define ENTRY "loopscope_init_addon"

/* The probe that is preloaded, or else the one beside this file. */
static napi_addon_register_func find_entry(void) {
    napi_addon_register_func entry = dlsym(RTLD_DEFAULT, ENTRY);
    Dl_info self;
    char path[PATH_MAX];
    if (entry || !dladdr(find_entry, &self))
        return entry;
    snprintf(path, sizeof(path), "%.*spreload.so", (int)(basename(self.dli_fname) - self.dli_fname),
             self.dli_fname);
    void *probe = dlopen(path, RTLD_NOW);
    return probe ? dlsym(probe, ENTRY) : NULL;
}

NAPI_MODULE_EXPORT napi_value napi_register_module_v1(napi_env env, napi_value exports);

napi_value napi_register_module_v1(napi_env env, napi_value exports) {
    napi_addon_register_func entry = find_entry();
    const char *problem = dlerror();
    if (entry)
        return entry(env, exports);
    napi_throw_error(env, NULL, problem ? problem : "it was not found");
    return NULL;
}

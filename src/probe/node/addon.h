/* Runs install.cjs in one Environment, and gives it the probe's functions. */
#ifndef LS_ADDON_H
#define LS_ADDON_H

#include "probe/node/api.h"

/* Lives as long as its Environment. `install` is NULL if the script could not be compiled. */
struct ls_installer {
    napi_env env;
    napi_ref install, probe;
};

enum ls_install_result { LS_INSTALL_LATER, LS_INSTALL_DONE, LS_INSTALL_DECLINED };

/* In place of a turn: the program itself has asked for the probe. */
enum { LS_TURN_REQUIRED = 1000 };

/* Both need a handle scope, and a moment at which JavaScript may run. They leave no exception. */
struct ls_installer ls_addon_prepare(napi_env env);

/* `turn` counts the callbacks that the Environment has begun, from 1 for Node's main script. */
enum ls_install_result ls_addon_install(const struct ls_installer *installer, unsigned turn);

/* This thread's, or NULL. */
struct ls_recorder *ls_addon_recorder(void);

/* Ends this thread's recording, and undoes what the script did. No JavaScript may be on the stack,
 * nor a checkpoint. It may be installed again. */
void ls_addon_uninstall(const struct ls_installer *installer);

#endif

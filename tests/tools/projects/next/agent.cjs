'use strict';
// Stands for a monitoring agent. The page shows whether it reached the process that rendered it.
globalThis.agent = 'loaded';

import chunk from 'lodash-es/chunk.js';

import('./total.mjs').then(({ total }) => console.log(chunk([1, 2, 3, 4], 2).map(total)));

import { available } from './source.js';
import { go } from './state.js';
import { menu } from './widgets.js';

/**
 * The selection with the metric wanted, or with `usual` where a report does not hold that one.
 * @param {string} route @param {import('./state.js').State} selection
 * @param {string | undefined} wanted @param {string} usual
 */
export function withMetric(route, selection, wanted, usual) {
  return { ...selection, metric: wanted && available(route, { ...selection, metric: wanted }) ? wanted : usual };
}

/**
 * Chooses the metric that the state holds under `key`, for the documents of `route`.
 * @param {Metric[]} metrics @param {string} current @param {string} key
 * @param {string} route @param {import('./state.js').State} selection
 */
export function metricMenu(metrics, current, key, route, selection) {
  const choices = metrics.map(({ name, measured }) => {
    const lacking = !measured
      ? ' (not measured)'
      : available(route, { ...selection, metric: name })
        ? ''
        : ' (not in this file)';
    return { value: name, label: name + lacking, disabled: lacking !== '' };
  });
  return menu('Metric', choices, current, (name) => go({ [key]: name }));
}

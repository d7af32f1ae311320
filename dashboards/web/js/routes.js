// The route as a selector. It narrows findings, stalls and samples; lag belongs to the whole loop.
import { fileRoute } from './bundle.js';
import { el } from './dom.js';
import { available, offline } from './source.js';
import { SELECTORS, go, linkTo, linkToView, pick, readState } from './state.js';
import { footnote, link, menu, prose } from './widgets.js';

/** As the API takes it. @param {RouteName} named */
export function routeName({ method, route }) {
  return method ? `${method} ${route}` : route;
}

/** @param {import('./state.js').State} state @param {string | undefined} route */
function canShowRoute(state, route) {
  return !fileRoute && available('report', { ...pick(state, SELECTORS), route });
}

/**
 * The selection with its route, unless this is a file that cannot show that one alone.
 * @param {import('./state.js').State} state
 */
export function withRoute(state) {
  return { ...pick(state, SELECTORS), route: canShowRoute(state, state.route) ? state.route : undefined };
}

/** The route that the page is showing alone, if any. @param {import('./state.js').State} state */
export function shownRoute(state) {
  return fileRoute ?? withRoute(state).route;
}

/**
 * A route that selects itself.
 * @param {RouteName} named @param {Run} [run] From the page of one stall, it leads to that run's stalls.
 */
export function routeLink(named, run) {
  const route = routeName(named);
  const href = run ? linkToView('stalls', { run: run.id, route }) : linkTo({ route });
  return link(canShowRoute(readState(), route) && href, el('bdi', { class: 'route', title: route }, route));
}

/** @param {ReportDocument | null} report Of all routes. @param {import('./state.js').State} state */
export function routeMenu(report, state) {
  const times = [report?.hot_total, ...(report?.findings ?? [])].flatMap((each) => each?.requests ?? []);
  const routes = [...new Set(times.map(routeName))].filter((route) => canShowRoute(state, route)).sort();
  const chosen = withRoute(state).route ?? '';
  const choices = [{ value: '', label: 'all' }, ...routes.map((route) => ({ value: route, label: route }))];
  return (routes.length > 0 || chosen) && menu('Route', choices, chosen, (route) => go({ route, zoom: null }));
}

/** What the route does and does not narrow. @param {import('./state.js').State} state */
export function routeNote(state) {
  const route = shownRoute(state);
  if (route)
    return footnote(
      'Findings, stalls and samples are only those in the context of ',
      el('bdi', 'route', route),
      '. Lag, busy time and phases, and their charts, still cover the whole loop. ',
      fileRoute ? 'This file was written for that route.' : link(linkTo({ route: null }), 'Show all routes'),
    );
  return (
    offline &&
    state.route &&
    footnote(
      'This file cannot show ',
      el('bdi', 'route', state.route),
      state.service || state.loop ? ' alone within one service or loop' : ' alone',
      prose(', so these are all routes. `loopscope serve` can.'),
    )
  );
}

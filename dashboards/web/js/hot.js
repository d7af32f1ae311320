// Where the busy time outside stalls went. A loop can lag from many short callbacks, none of which is a finding.
import { el } from './dom.js';
import { loadReport } from './findings.js';
import { formatMs, formatShare, plural } from './format.js';
import { panel } from './panel.js';
import { routeLink } from './routes.js';
import { linkToView } from './state.js';
import { bar, footnote, frameLabel, link, table } from './widgets.js';

const FIRST_SPOTS = 8;
const FIRST_BUSY_ROUTES = 6;

/** With a hundred samples, less than this cannot be told from nothing. */
const SLIGHT_SHARE = 0.02;

/** @param {HotSpot} spot */
function spotLabel(spot) {
  const whole = spot.whole_package && [el('bdi', 'function', spot.package), el('span', 'tag', 'package')];
  return whole || frameLabel(spot);
}

export function hotPanel() {
  return panel({
    title: 'Hot functions',
    load: loadReport,
    draw({ hot, hot_total }) {
      if (!hot || !hot_total?.notable) return null;
      const { total_ms, samples, requests } = hot_total;
      const spots = hot.filter(({ share }, i) => i === 0 || share >= SLIGHT_SHARE).slice(0, FIRST_SPOTS);
      const routes = requests
        .filter(({ share }) => share >= SLIGHT_SHARE)
        .slice(0, FIRST_BUSY_ROUTES)
        .map((each, i) => [i > 0 && ', ', routeLink(each), ` ${formatShare(each.share)}`]);
      return {
        controls: link(linkToView('flame'), 'Flame graph'),
        body: [
          table(spots, [
            { title: 'function', cell: spotLabel },
            { title: 'share', class: 'number', cell: (spot) => formatShare(spot.share) },
            { title: '', class: 'bars wide', cell: (spot) => bar(spot.share) },
            { title: 'about', class: 'number wide', cell: (spot) => formatMs(spot.total_ms) },
          ]),
          routes.length > 0 && el('p', 'requests', 'In the context of ', routes),
          footnote(`Other busy time, outside stalls: about ${formatMs(total_ms)}, from ${plural(samples, 'sample')}.`),
        ],
      };
    },
  });
}

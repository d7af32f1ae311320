import { busyPanel } from './busy.js';
import { distributionPanel } from './distribution.js';
import { el } from './dom.js';
import { findingsPanel, loadReport, verdictPanel } from './findings.js';
import { heatmapPanel } from './heatmap.js';
import { hotPanel } from './hot.js';
import { panel } from './panel.js';
import { loopsPanel, phasesPanel, servicesPanel } from './tables.js';

/** @returns {import('./panel.js').View} */
export function overviewView() {
  const parts = {
    verdict: verdictPanel(),
    findings: findingsPanel(),
    heatmap: heatmapPanel(),
    busy: busyPanel(),
    hot: hotPanel(),
    services: servicesPanel(),
    loops: loopsPanel(),
    distribution: distributionPanel(),
    phases: phasesPanel(),
  };
  const details = el(
    'div',
    'stack',
    el('div', 'columns', parts.findings.element, el('div', 'stack charts', parts.heatmap.element, parts.busy.element)),
    parts.hot.element,
    el('div', 'columns', parts.services.element, parts.loops.element),
    parts.distribution.element,
    parts.phases.element,
  );
  // With no data the verdict says why, and a page of empty charts would bury that.
  const gate = panel({
    load: loadReport,
    draw({ total, findings }) {
      details.hidden = total.wall_ms === 0 && findings.length === 0;
      return null;
    },
  });
  return { element: el('div', 'stack', parts.verdict.element, details), panels: [...Object.values(parts), gate] };
}

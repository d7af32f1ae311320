// Quantities as people read them, in the terminal's notation. What was not measured reads as unknown.

export const UNKNOWN = 'unknown';

/**
 * As printf's "%.Nf", which rounds an exact half to the even digit where toFixed rounds it up.
 * @param {number} value @param {number} digits
 */
function fixed(value, digits) {
  const half = (value * 2 ** (digits + 1)) % 2 === 1;
  const scaled = value * 10 ** digits;
  return (half ? (2 * Math.round(scaled / 2)) / 10 ** digits : value).toFixed(digits);
}

/** The same as ls_format_ns in src/core/format.c. @param {Maybe} ms */
export function formatMs(ms) {
  if (ms == null) return UNKNOWN;
  if (ms <= 0) return '0 ms';
  if (ms < 0.0005) return '<0.001 ms';
  if (ms < 999.5) return `${fixed(ms, ms < 0.0995 ? 3 : ms < 0.995 ? 2 : ms < 9.95 ? 1 : 0)} ms`;
  const seconds = (ms * 1e6) / 1e9;
  if (seconds < 119.95) return `${fixed(seconds, 1)} s`;
  if (seconds < 5997) return `${fixed(seconds / 60, 1)} min`;
  return seconds < 172620 ? `${fixed(seconds / 3600, 1)} h` : `${fixed(seconds / 86400, 1)} d`;
}

/** A round duration on an axis, with no trailing zeros. @param {number} ms */
export function formatTick(ms) {
  const [scale, unit] = Math.abs(ms) >= 1000 ? [1000, 's'] : ms && Math.abs(ms) < 1 ? [0.001, 'µs'] : [1, 'ms'];
  return `${Number((ms / scale).toPrecision(4))} ${unit}`;
}

/** @param {number} ms */
export function formatSignedMs(ms) {
  return (ms < 0 ? '−' : ms > 0 ? '+' : '') + formatMs(Math.abs(ms));
}

const grouped = new Intl.NumberFormat('en-US');

/** @param {Maybe} count */
export function formatCount(count) {
  return count == null ? UNKNOWN : grouped.format(count);
}

/** @param {number} count @param {string} noun */
export function plural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Only exactly none and all read as 0% and 100%. @param {Maybe} share */
export function formatShare(share) {
  if (share == null) return UNKNOWN;
  if (share > 0 && share < 0.005) return '<1%';
  return `${fixed(share < 1 ? Math.min(share * 100, 99) : share * 100, 0)}%`;
}

/** "2027-01-02 10:00:00.000" in the reader's time zone. @param {number} epochMs */
export function formatInstant(epochMs) {
  const local = new Date(epochMs - new Date(epochMs).getTimezoneOffset() * 60000);
  return local.toISOString().slice(0, 23).replace('T', ' ');
}

/** The time to the second, after its date unless that is today. @param {number} epochMs */
export function formatTime(epochMs) {
  const text = formatInstant(epochMs);
  return text.slice(text.startsWith(formatInstant(Date.now()).slice(0, 10)) ? 11 : 0, 19);
}

/** @param {TimeWindow} span */
export function formatWindow({ since_ms, until_ms }) {
  const until = formatInstant(until_ms);
  const sameDay = formatInstant(since_ms).startsWith(until.slice(0, 10));
  return `${formatInstant(since_ms).slice(0, 19)} to ${until.slice(sameDay ? 11 : 0, 19)}`;
}

/** A frame's whole position. @param {Frame} frame */
export function formatPlace({ file, line, column, module }) {
  return file ? [file, line, line && column].filter(Boolean).join(':') : (module ?? '');
}

/** Enough of it to know the file by: its package and name, or the last two names. @param {Frame} frame */
export function formatShortPlace({ file, line, module, role, package: owner }) {
  // Where libc or Node was compiled from helps nobody.
  if (!file || (role === 'runtime' && module)) return module?.split('/').at(-1) ?? '';
  const names = file.split('/');
  if (owner) return `${owner} (${names.at(-1)}${line ? `:${line}` : ''})`;
  const from = file.startsWith('node:') ? 0 : names.lastIndexOf('node_modules') + 1 || -2;
  return names.slice(from).join('/') + (line ? `:${line}` : '');
}

/** @param {{service: string, pid: number, thread: string}} loop */
export function loopName({ service, pid, thread }) {
  return `${service}, pid ${pid}${thread === 'main' ? '' : `, ${thread}`}`;
}

/** @param {Run} run */
export function runName(run) {
  return run.kind === 'daemon' ? `Daemon on ${run.host}` : `Run ${run.id}: ${run.command}`;
}

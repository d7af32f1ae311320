// The parts of the API's documents that the page reads. docs/json.md describes them.

/** Null is "not measured". */
type Maybe = number | null | undefined;

interface Run {
  id: number;
  kind: string;
  command: string;
  host: string;
  start_ms: number;
  seen_ms: number;
  end_ms: number | null;
  exit_status: Maybe;
  exit_signal: Maybe;
  timed_out: boolean;
}

interface TimeWindow {
  since_ms: number;
  until_ms: number;
  widened?: boolean;
}

interface Scoped {
  run: Run;
  window: TimeWindow;
}

interface Split {
  total_ms: number;
  callback_ms: Maybe;
  tick_ms: Maybe;
  microtask_ms: Maybe;
  gc_ms: Maybe;
}

interface PhaseFigures extends Split {
  p99_ms?: Maybe;
  max_ms?: Maybe;
}

interface Usage {
  wall_ms: number;
  busy_share: Maybe;
  lag: { p50_ms: Maybe; p99_ms: Maybe; max_ms: Maybe };
  phases: Record<string, PhaseFigures | null>;
}

interface Frame {
  function: string;
  anonymous?: true;
  file?: string | null;
  line?: Maybe;
  column?: Maybe;
  module?: string | null;
  kind: string;
  role?: string;
  approximate?: boolean;
  package?: string;
  probably?: true;
}

interface RouteName {
  method: string | null;
  route: string;
}

interface ServedRequest extends RouteName {
  trace_id: string | null;
}

interface RouteTime extends RouteName {
  total_ms: number;
  share: number;
}

interface Culprit extends Frame {
  caller: string | null;
  share: Maybe;
  source?: string | null;
  no_source?: string | null;
}

interface FlameNode extends Frame {
  total_ms: number;
  self_ms: number;
  children: FlameNode[];
}

/** What a stall and a finding share. */
interface Incident {
  kind: string;
  title: string;
  note: boolean;
  loop: number;
  service: string;
  pid: number;
  thread: string;
  start_ms: number;
  phase: string | null;
  ended: boolean;
  open: boolean;
  on_cpu: boolean | null;
  syscall: string | null;
  request: ServedRequest | null;
  requests_in_flight: Maybe;
  requests_waited: Maybe;
  culprit: Culprit | null;
}

interface Stall extends Incident {
  id: number;
  duration_ms: number;
  own_ms: number;
  suspended_ms: Maybe;
  jobs: Maybe;
  causes: Cause[];
}

interface Cause extends Pick<Incident, 'kind' | 'title' | 'note' | 'phase' | 'culprit' | 'request'> {
  duration_ms: number;
}

interface Blamed {
  culprit: Culprit | null;
  extent: string;
  no_culprit: string | null;
  evidence: string | null;
  explanation: string;
  advice: string | null;
}

interface Explained extends Blamed {
  stack: Frame[];
  related: { relation: string; frame: number }[];
  task: Frame | null;
  queued_by: Frame | null;
  pool_jobs: { name: string; share: number }[];
  victims: { timer_late_ms: Maybe; timer_late_exact: boolean; io_events: Maybe };
}

interface Portion extends Frame {
  total_ms: number;
  share: number;
}

interface HotSpot extends Portion {
  whole_package?: true;
}

interface Finding extends Incident, Explained {
  callers: Portion[];
  lines: Portion[];
  inside: Portion[];
  requests: (RouteTime & { count: number })[];
  services: string[];
  all_loops: { loops: number };
  growth: { from_ms: number; to_ms: number } | null;
  stall: number | null;
  hang: { stall: number; duration_ms: number; service: string; pid: number; thread: string } | null;
  count: number;
  total_ms: number;
  max_ms: number;
}

interface Span extends Split {
  phase: string;
  offset_ms: number;
}

interface Iteration {
  number: number;
  offset_ms: number;
  stalled: boolean;
  spans: Span[];
}

interface FullStall extends Scoped, Stall, Explained {
  causes: (Blamed & Cause)[];
  runtime: string | null;
  cpu_ms: Maybe;
  system_ms: Maybe;
  blocked_ms: Maybe;
  callbacks: Maybe;
  ticks: Maybe;
  microtasks: Maybe;
  yields: Maybe;
  longest: { callback_ms: Maybe; drain_ms: Maybe; job_ms: Maybe; gc_ms: Maybe };
  phases: Record<string, Split>;
  iterations: Iteration[];
  flame: FlameNode;
}

interface StallPage extends Scoped {
  stalls: Stall[];
  next_offset: number | null;
  /** Added by the page: how many a one-file report lists, if that is not all; and whether this is a part of them. */
  kept?: number;
  filtered?: boolean;
}

interface Loop extends Usage {
  id: number;
  service: string;
  pid: number;
  thread: string;
  runtime: string | null;
  start_ms: number;
  killed: boolean;
  exit_signal: Maybe;
  note: string | null;
}

interface Listing extends Scoped {
  services: (Usage & { service: string; loops: number; stalled: number })[];
  loops: (Loop & { stall: (Stall & { extent: string }) | null })[];
  total: number;
}

interface Metric {
  name: string;
  measured: boolean;
}

interface Verdict {
  status: string;
  text: string;
  delayed: boolean;
}

interface ReportDocument extends Scoped {
  deaths: { text: string; crashed: boolean } | null;
  verdict: Verdict;
  findings: Finding[];
  hot: HotSpot[] | null;
  hot_total: { total_ms: number; samples: number; notable: boolean; requests: RouteTime[] } | null;
  total: Usage & { loops: number; findings: number; notes: number; ran: boolean };
  lead: number | null;
  loops: Loop[];
  metrics: Metric[];
  unprobed: { program: string | null; reason: string }[];
  drops: Record<string, number>;
}

interface Histogram extends Scoped {
  metric: string;
  summary: string;
  weighted_by: string;
  lower_bound: boolean;
  count: number | null;
  p50_ms: Maybe;
  p90_ms: Maybe;
  p99_ms: Maybe;
  p999_ms: Maybe;
  max_ms: Maybe;
  buckets: { le_ms: number; count: number }[];
}

interface Steps extends Scoped {
  step_ms: number;
  time_ms: number[];
}

interface Series extends Steps {
  wall_ms: Maybe[];
  lag: { p99_ms: Maybe[] };
  phases: Record<string, Record<keyof Split, Maybe[] | null>>;
}

interface Heatmap extends Steps {
  metric: string;
  weighted_by: string;
  le_ms: number[];
  counts: (number[] | null)[];
  p99_ms: Maybe[];
  max_ms: Maybe[];
}

interface DiffAmount {
  count: number;
  total_ms: number;
  max_ms: number;
  stall: number | null;
}

interface Diff extends Record<'a' | 'b', Scoped & Pick<ReportDocument, 'verdict' | 'total'>> {
  comparable: boolean;
  figures: { name: string; unit: string; a: Maybe; b: Maybe; change: string | null }[];
  findings: (Incident & { change: string; a: DiffAmount | null; b: DiffAmount | null })[];
}

interface Documents {
  diff: Diff;
  runs: { runs: Run[]; total: number };
  loops: Listing;
  report: ReportDocument;
  histogram: Histogram;
  series: Series;
  heatmap: Heatmap;
  stalls: StallPage;
  stall: FullStall;
  flame: Scoped & { source: string; flame: FlameNode };
}

'use strict';
// Starts the monitor that BENCH_MONITOR names, as its makers' own agents do. Nothing is sent anywhere.
const { Worker, isMainThread } = require('node:worker_threads');

const monitors = {
  monitorEventLoopDelay() {
    require('node:perf_hooks').monitorEventLoopDelay().enable();
  },
  'datadog-metrics'() {
    require('@datadog/native-metrics').start();
  },
  'datadog-pprof'() {
    require('@datadog/pprof').time.start({ intervalMicros: 10101, durationMillis: 60000 });
  },
  // A heartbeat at half the threshold, and a worker that watches it.
  sentry() {
    const { registerThread, threadPoll, getThreadsLastSeen, captureStackTrace } = require('@sentry/node-native-stacktrace');
    if (isMainThread) {
      registerThread();
      setInterval(() => threadPoll(), 25).unref();
      new Worker(__filename, { execArgv: [] }).unref();
    } else {
      setInterval(() => Object.values(getThreadsLastSeen()).some((ms) => ms > 75) && captureStackTrace(), 25);
    }
  },
};

monitors[process.env.BENCH_MONITOR]();

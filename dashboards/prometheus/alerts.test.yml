# promtool test rules alerts.test.yml
# Each test has a service or host that should alert and one that should not.
rule_files: [alerts.yml]

tests:
  - name: a hang alerts at once, and a short stall does not
    interval: 1m
    input_series:
      - {series: 'loopscope_open_stall_age_seconds{service="api", instance="a"}', values: 0 20 0}
      - {series: 'loopscope_open_stall_age_seconds{service="web", instance="a"}', values: 0 2 0}
    alert_rule_test:
      - eval_time: 1m
        alertname: EventLoopHung
        exp_alerts:
          - exp_labels: {severity: critical, service: api, instance: a}
            exp_annotations:
              summary: A loop of api on a has not turned for 20s
              description: '`loopscope top` on that host shows the line that holds it.'
      - {eval_time: 2m, alertname: EventLoopHung}

  - name: lag is merged over hosts before its percentile is taken
    interval: 1m
    input_series:
      - {series: 'loopscope_lag_seconds_bucket{service="api", instance="a", le="0.1"}', values: 0+980x20}
      - {series: 'loopscope_lag_seconds_bucket{service="api", instance="a", le="0.25"}', values: 0+1000x20}
      - {series: 'loopscope_lag_seconds_bucket{service="api", instance="a", le="+Inf"}', values: 0+1000x20}
      - {series: 'loopscope_lag_seconds_bucket{service="web", instance="a", le="0.1"}', values: 0+980x20}
      - {series: 'loopscope_lag_seconds_bucket{service="web", instance="a", le="0.25"}', values: 0+1000x20}
      - {series: 'loopscope_lag_seconds_bucket{service="web", instance="a", le="+Inf"}', values: 0+1000x20}
      - {series: 'loopscope_lag_seconds_bucket{service="web", instance="b", le="0.1"}', values: 0+9000x20}
      - {series: 'loopscope_lag_seconds_bucket{service="web", instance="b", le="0.25"}', values: 0+9000x20}
      - {series: 'loopscope_lag_seconds_bucket{service="web", instance="b", le="+Inf"}', values: 0+9000x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: EventLoopLagHigh}
      - eval_time: 15m
        alertname: EventLoopLagHigh
        exp_alerts:
          - exp_labels: {severity: warning, service: api}
            exp_annotations:
              summary: 1% of events in api wait over 175ms for the loop
              description: '`loopscope report` on one of its hosts shows what held it.'

  - name: saturation adds up phases and leaves out start-up
    interval: 1m
    input_series:
      - {series: 'loopscope_phase_seconds_total{service="api", instance="a", phase="poll", queue="callback"}', values: 0+50x20}
      - {series: 'loopscope_phase_seconds_total{service="api", instance="a", phase="timers", queue="gc"}', values: 0+7x20}
      - {series: 'loopscope_wait_seconds_total{service="api", instance="a"}', values: 0+3x20}
      - {series: 'loopscope_phase_seconds_total{service="job", instance="a", phase="startup", queue="callback"}', values: 0+58x20}
      - {series: 'loopscope_phase_seconds_total{service="job", instance="a", phase="poll", queue="callback"}', values: 0+1x20}
      - {series: 'loopscope_wait_seconds_total{service="job", instance="a"}', values: 0+1x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: EventLoopSaturated
        exp_alerts:
          - exp_labels: {severity: warning, service: api, instance: a}
            exp_annotations: {summary: api on a is 95% busy, description: Add processes or shed load.}

  - name: stalls that code causes are kept apart from those that it does not
    interval: 1m
    input_series:
      - {series: 'loopscope_stalls_total{service="api", instance="a", kind="tick-starvation"}', values: 0+2x30}
      - {series: 'loopscope_stalls_total{service="api", instance="b", kind="tick-starvation"}', values: 0+2x30}
      - {series: 'loopscope_stalls_total{service="api", instance="a", kind="gc"}', values: 500+1x30}
      - {series: 'loopscope_stalls_total{service="api", instance="b", kind="suspended"}', values: 0+9x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: EventLoopStalling
        exp_alerts:
          - exp_labels: {severity: warning, service: api, kind: tick-starvation}
            exp_annotations:
              summary: api had 40 tick-starvation stalls in 10 minutes
              description: '`loopscope report` on one of its hosts names the line.'
      - eval_time: 25m
        alertname: EventLoopShortOfThreadsOrCPU
        exp_alerts:
          - exp_labels: {severity: info, service: api, instance: b, kind: suspended}
            exp_annotations:
              summary: api on b keeps having suspended stalls
              description: For suspended, look at CPU limits and the host's load; for threadpool, at UV_THREADPOOL_SIZE.

  - name: only loopscope's own targets count as down
    interval: 1m
    input_series:
      - {series: 'up{job="any", instance="a"}', values: 1 1 0x20}
      - {series: 'loopscope_build_info{job="any", instance="a", version="1"}', values: 1 1 stale}
      - {series: 'up{job="database", instance="b"}', values: 0x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: LoopscopeDown
        exp_alerts:
          - exp_labels: {severity: warning, job: any, instance: a}
            exp_annotations:
              summary: The loopscope daemon on a does not answer
              description: Its programs go on counting, and a daemon that returns catches up.

  - name: a failing collector and lost stalls alert, and old losses or lost samples do not
    interval: 1m
    input_series:
      - {series: 'loopscope_collector_healthy{instance="a"}', values: 1 0x10}
      - {series: 'loopscope_collector_healthy{instance="b"}', values: 1 0 1x10}
      - {series: 'loopscope_dropped_total{instance="a", what="stalls"}', values: 0 0 3x10}
      - {series: 'loopscope_dropped_total{instance="b", what="stalls"}', values: 7x10}
      - {series: 'loopscope_dropped_total{instance="b", what="samples"}', values: 0+5x10}
    alert_rule_test:
      - eval_time: 5m
        alertname: LoopscopeNotCollecting
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: The loopscope daemon on a is not storing what it reads
              description: Its /healthz gives the cause, such as a full disk.
      - eval_time: 5m
        alertname: LoopscopeLosingData
        exp_alerts:
          - exp_labels: {severity: info, instance: a, what: stalls}
            exp_annotations:
              summary: The loopscope daemon on a lost stalls
              description: '`loopscope report` on that host says how many.'

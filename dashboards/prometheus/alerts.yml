# Alerts for loopscope daemons. They work with native histograms and with classic ones, under any job name.
groups:
  - name: loopscope-services
    rules:
      - alert: EventLoopHung
        expr: loopscope_open_stall_age_seconds > 5
        labels: {severity: critical}
        annotations:
          summary: 'A loop of {{ $labels.service }} on {{ $labels.instance }} has not turned for {{ $value | humanizeDuration }}'
          description: '`loopscope top` on that host shows the line that holds it.'

      - alert: EventLoopLagHigh
        expr: |
          (
            histogram_quantile(0.99, sum by (service) (rate(loopscope_lag_seconds[5m])))
            or
            histogram_quantile(0.99, sum by (service, le) (rate(loopscope_lag_seconds_bucket[5m])))
          ) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '1% of events in {{ $labels.service }} wait over {{ $value | humanizeDuration }} for the loop'
          description: '`loopscope report` on one of its hosts shows what held it.'

      - alert: EventLoopSaturated
        expr: |
          sum without (phase, queue) (rate(loopscope_phase_seconds_total{phase!~"startup|outside"}[5m]))
          /
          (
            sum without (phase, queue) (rate(loopscope_phase_seconds_total{phase!~"startup|outside"}[5m]))
            + rate(loopscope_wait_seconds_total[5m])
          ) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.service }} on {{ $labels.instance }} is {{ $value | humanizePercentage }} busy'
          description: Add processes or shed load.

      - alert: EventLoopStalling
        expr: sum by (service, kind) (increase(loopscope_stalls_total{kind!~"suspended|threadpool"}[10m])) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.service }} had {{ $value | printf "%.0f" }} {{ $labels.kind }} stalls in 10 minutes'
          description: '`loopscope report` on one of its hosts names the line.'

      - alert: EventLoopShortOfThreadsOrCPU
        expr: increase(loopscope_stalls_total{kind=~"suspended|threadpool"}[10m]) > 30
        for: 10m
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.service }} on {{ $labels.instance }} keeps having {{ $labels.kind }} stalls'
          description: For suspended, look at CPU limits and the host's load; for threadpool, at UV_THREADPOOL_SIZE.

  - name: loopscope-daemons
    rules:
      - alert: LoopscopeDown
        expr: up == 0 and on (job, instance) max_over_time(loopscope_build_info[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The loopscope daemon on {{ $labels.instance }} does not answer'
          description: Its programs go on counting, and a daemon that returns catches up.

      - alert: LoopscopeNotCollecting
        expr: loopscope_collector_healthy == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'The loopscope daemon on {{ $labels.instance }} is not storing what it reads'
          description: Its /healthz gives the cause, such as a full disk.

      - alert: LoopscopeLosingData
        expr: increase(loopscope_dropped_total{what=~"stalls|segments"}[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: 'The loopscope daemon on {{ $labels.instance }} lost {{ $labels.what }}'
          description: '`loopscope report` on that host says how many.'

# Prometheus alert rules for a scrape job named trigfarm. docs/operations.md says what to do about each.
groups:
  - name: trigfarm
    rules:
      - alert: TrigfarmDown
        expr: up{job="trigfarm"} == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: The node does not answer.}
      - alert: TrigfarmStalled
        expr: trigfarm_events_in_flight > 0 and rate(trigfarm_events_acknowledged_total[1m]) == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: Results are not being acknowledged.}
      - alert: TrigfarmNoConsumer
        expr: trigfarm_consumers == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: A group has no consumer.}
      - alert: TrigfarmSourceTrouble
        expr: trigfarm_source_state{state=~"awaited|absent|refused"} == 1
        for: 1m
        labels: {severity: page}
        annotations: {summary: A source holds events up or is missing from them.}
      - alert: TrigfarmEventsNotReconstructed
        expr: rate(trigfarm_faults_total{fault=~"no_conditions|event_too_large|event_quarantined"}[5m]) > 0
        labels: {severity: page}
        annotations: {summary: Events are published without their results.}
      - alert: TrigfarmGpuDisagrees
        expr: trigfarm_cross_check_differences_total > 0 or trigfarm_gpu_errors_total > 0
        labels: {severity: page}
        annotations: {summary: The GPU has failed or disagrees with the CPU.}
      - alert: TrigfarmManyFaults
        expr: sum without (fault) (rate(trigfarm_faults_total[5m])) > rate(trigfarm_events_built_total[5m])
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: There is more than one fault for each event.}
      - alert: TrigfarmReloadRefused
        expr: trigfarm_last_reload_failed == 1
        labels: {severity: ticket}
        annotations: {summary: New conditions were refused and the old ones are in force.}
      - alert: TrigfarmOnCpu
        expr: trigfarm_info{backend="cpu"}
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: The node runs without a GPU.}
      - alert: TrigfarmEtcdDown
        expr: trigfarm_etcd_down == 1
        for: 1m
        labels: {severity: ticket}
        annotations: {summary: The slices of a node that dies would not be taken over.}

# Each alert is quiet for five minutes of good values, and fires once they have turned bad.
rule_files: [../packaging/alerts.yml]
evaluation_interval: 30s
tests:
  - interval: 30s
    input_series:
      - {series: 'up{job="trigfarm"}', values: 1x9 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TrigfarmDown}
      - eval_time: 8m
        alertname: TrigfarmDown
        exp_alerts:
          - exp_labels: {severity: page, job: trigfarm}
            exp_annotations: {summary: The node does not answer.}
  - interval: 30s
    input_series:
      - {series: 'trigfarm_events_in_flight', values: 5x20}
      - {series: 'trigfarm_events_acknowledged_total', values: 0+9x9 81x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TrigfarmStalled}
      - eval_time: 8m
        alertname: TrigfarmStalled
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: Results are not being acknowledged.}
  - interval: 30s
    input_series:
      - {series: 'trigfarm_consumers{group="a"}', values: 1x9 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TrigfarmNoConsumer}
      - eval_time: 8m
        alertname: TrigfarmNoConsumer
        exp_alerts:
          - exp_labels: {severity: page, group: a}
            exp_annotations: {summary: A group has no consumer.}
  - interval: 30s
    input_series:
      - {series: 'trigfarm_source_state{state="absent"}', values: 0x9 1x10}
      - {series: 'trigfarm_source_state{state="connected"}', values: 1x9 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TrigfarmSourceTrouble}
      - eval_time: 8m
        alertname: TrigfarmSourceTrouble
        exp_alerts:
          - exp_labels: {severity: page, state: absent}
            exp_annotations: {summary: A source holds events up or is missing from them.}
  - interval: 30s
    input_series:
      - {series: 'trigfarm_faults_total{fault="no_conditions"}', values: 0x9 1+1x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TrigfarmEventsNotReconstructed}
      - eval_time: 8m
        alertname: TrigfarmEventsNotReconstructed
        exp_alerts:
          - exp_labels: {severity: page, fault: no_conditions}
            exp_annotations: {summary: Events are published without their results.}
  - interval: 30s
    input_series:
      - {series: 'trigfarm_cross_check_differences_total', values: 0x9 1x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TrigfarmGpuDisagrees}
      - eval_time: 8m
        alertname: TrigfarmGpuDisagrees
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: The GPU has failed or disagrees with the CPU.}
  - interval: 30s
    input_series:
      - {series: 'trigfarm_faults_total{fault="bad_fed_crc"}', values: 0x9 99+99x20}
      - {series: 'trigfarm_events_built_total', values: 0+9x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: TrigfarmManyFaults}
      - eval_time: 11m
        alertname: TrigfarmManyFaults
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: There is more than one fault for each event.}
  - interval: 30s
    input_series:
      - {series: 'trigfarm_last_reload_failed', values: 0x9 1x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TrigfarmReloadRefused}
      - eval_time: 8m
        alertname: TrigfarmReloadRefused
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: New conditions were refused and the old ones are in force.}
  - interval: 30s
    input_series:
      - {series: 'trigfarm_info{backend="gpu"}', values: 1x9}
      - {series: 'trigfarm_info{backend="cpu"}', values: _x10 1x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: TrigfarmOnCpu}
      - eval_time: 11m
        alertname: TrigfarmOnCpu
        exp_alerts:
          - exp_labels: {severity: ticket, backend: cpu}
            exp_annotations: {summary: The node runs without a GPU.}
  - interval: 30s
    input_series:
      - {series: 'trigfarm_etcd_down', values: 0x9 1x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TrigfarmEtcdDown}
      - eval_time: 8m
        alertname: TrigfarmEtcdDown
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: The slices of a node that dies would not be taken over.}

# SPDX-License-Identifier: Apache-2.0
# Alerts for the job "profd" of prometheus.yml.

groups:
  - name: profd
    rules:
      - alert: ProfdExporterDown
        expr: up{job="profd"} == 0
        for: 5m
        annotations:
          summary: "profd-exporter on {{ $labels.instance }} does not answer"

      - alert: ProfdDown
        expr: profd_up == 0
        for: 5m
        annotations:
          summary: "profd on {{ $labels.instance }} is not sampling; /healthz says why"

      - alert: ProfdLosesSamples
        expr: rate(profd_samples_lost_total[5m]) > 0.01 * rate(profd_samples_total[5m])
        for: 15m
        annotations:
          summary: "profd on {{ $labels.instance }} loses over 1% of {{ $labels.event }}"

      - alert: ProfdCutsStacks
        expr: |
          sum without (state) (rate(profd_stacks_total{state!="complete"}[15m]))
            > 0.2 * sum without (state) (rate(profd_stacks_total[15m]))
        for: 1h
        annotations:
          summary: "Over 20% of the stacks on {{ $labels.instance }} are cut; see profctl status"

      - alert: ProfdStoresNothing
        expr: profd_store_failing == 1
        for: 10m
        annotations:
          summary: "profd on {{ $labels.instance }} keeps no history; see profctl status"

      - alert: UnitUsesTwiceItsCpu
        expr: |
          sum by (instance, unit) (rate(profd_cpu_seconds_total{unit!=""}[15m])) > 0.5
            > 2 * sum by (instance, unit) (rate(profd_cpu_seconds_total[15m] offset 1d))
        for: 15m
        annotations:
          summary: "{{ $labels.unit }} on {{ $labels.instance }} uses twice yesterday's CPU"
          stacks: "http://{{ $labels.instance }}/?since=30m&unit={{ $labels.unit | urlquery }}"

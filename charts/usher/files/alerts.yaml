groups:
  - name: usher-queue
    rules:
      - alert: UsherItemNeedsAPerson
        # Suspended is left out, since a person chose it. The look-back bridges a change of leader.
        expr: |
          max by (pool, seat, reason) (
            last_over_time(usher_queued_items{reason=~"PoolNotFound|PoolInvalid|SeatNotFound|SeatNotAllowed|NamespaceNotInPool|ProfileNotFound|ProfileInvalid|TemplateNotAllowed|InputNotFound|ItemInvalid|BlockedByParents"}[2m])
          ) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Items in pool {{ $labels.pool }} wait for a person ({{ $labels.reason }}).
          description: >-
            Seat {{ $labels.seat }} has {{ $value }} waiting that will not start until the cause is mended.
            `kubectl get hqi --all-namespaces --output wide` says what to mend.

# A Loop that queues an item on a schedule. `usher loop run triage` queues one now.
# The lines that its Pod prints become edges in `usher loop activity`.
apiVersion: usher.dev/v1alpha1
kind: Loop
metadata: {name: triage, namespace: default}
spec:
  schedule: "*/5 * * * *"
  item:
    seat: TC
    input: Triage the latest failures.
    template:
      spec:
        containers:
          - name: triage
            image: busybox:1
            command: [sh, -c]
            args:
              - |
                report() {
                  echo "::usher:: {$1, \"runId\": \"$USHER_ITEM\", \"profile\": \"triage\", \"sourceRef\": \"main\"}"
                }
                report '"event": "tick", "reason": "scheduled"'
                report '"event": "exchange", "reason": "delegation", "to": "UX", "card": "checkout-v2"'
                report '"event": "exchange", "reason": "request", "to": "backup-watch"'
                echo "Handed one failure to UX" >/dev/termination-log
            resources:
              limits: {memory: 64Mi}

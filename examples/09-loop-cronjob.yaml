# A Loop that judges an ordinary CronJob, and tells its owner when that stops firing or keeps failing.
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup, namespace: default}
spec:
  schedule: "*/5 * * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: backup
              image: busybox:1
              command: [echo, Backed up.]
              resources:
                limits: {memory: 64Mi}
---
apiVersion: usher.dev/v1alpha1
kind: Loop
metadata: {name: backup-watch, namespace: default}
spec:
  cronJobRef: {name: backup}

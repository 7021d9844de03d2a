# A Kubernetes CronJob that runs the full pass every hour, and keeps its history on a volume.
#
# It needs an image from the Containerfile, and a secret `agentuity` with the key AGENTUITY_API_KEY
# and, if you like, FUZZ_HOST_WEBHOOK.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: fuzz-host-state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 1Gi }
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: fuzz-host
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # Exit 1 means a new bug, and is no reason to run again.
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          # On SIGTERM, fuzz-host deletes its sandboxes before it exits.
          terminationGracePeriodSeconds: 180
          # Lets the image's user write to the volume.
          securityContext: { fsGroup: 1000 }
          containers:
            - name: fuzz-host
              image: fuzz-host
              command: [fuzz-host, run]
              args:
                - --actions=all
                - --keep-going
                - --jobs=16
                - --deadline=30m
                - --state-dir=/state
                - --metrics-file=/state/fuzz-host.prom
              envFrom:
                - secretRef: { name: agentuity }
              volumeMounts:
                - { name: state, mountPath: /state }
          volumes:
            - name: state
              persistentVolumeClaim: { claimName: fuzz-host-state }

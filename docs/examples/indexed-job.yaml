# A Kubernetes Indexed Job that splits one campaign over four pods, and a Job that then files once.
#
# It needs an image with fuzz-host and CA certificates, a secret `agentuity` with the key
# AGENTUITY_API_KEY, and a ReadWriteMany claim `fuzz-host-records`. For each campaign, choose a
# new seed, in both Jobs.
#
#   kubectl apply -f indexed-job.yaml
#   kubectl get job/fuzz-host-shards --watch    # until Complete, or Failed if a bug was found
#   kubectl patch job/fuzz-host-file --patch '{"spec":{"suspend":false}}'
apiVersion: batch/v1
kind: Job
metadata:
  name: fuzz-host-shards
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # A second try would be refused, since its folder already holds a record.
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      # On SIGTERM, fuzz-host deletes its sandboxes before it exits.
      terminationGracePeriodSeconds: 180
      containers:
        - name: shard
          image: fuzz-host
          command: [fuzz-host, campaign]
          # The indexes are 0 to 3, and shard 0/4 is another name for 4/4.
          args:
            - --driver=api
            - --runs=400
            - --jobs=8
            - --seed=$(SEED)
            - --shard=$(INDEX)/4
            - --out=/records/$(SEED)/shard-$(INDEX)
            - --state-dir=/records/state
          env:
            - name: SEED
              value: "1"
            - name: INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
          envFrom:
            - secretRef: { name: agentuity }
          volumeMounts:
            - { name: records, mountPath: /records }
      volumes:
        - name: records
          persistentVolumeClaim: { claimName: fuzz-host-records }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: fuzz-host-file
spec:
  suspend: true
  # Filing again makes no duplicates, so a failed one can be retried.
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: file
          image: fuzz-host
          workingDir: /records
          command: [sh, -c]
          args:
            - |
              fuzz-host file --driver=api "$SEED"/shard-*
              filed=$?
              fuzz-host report --out="$SEED/merged" "$SEED"/shard-*
              exit $filed
          env:
            - name: SEED
              value: "1"
          envFrom:
            - secretRef: { name: agentuity }
          volumeMounts:
            - { name: records, mountPath: /records }
      volumes:
        - name: records
          persistentVolumeClaim: { claimName: fuzz-host-records }

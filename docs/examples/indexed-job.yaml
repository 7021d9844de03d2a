# A Kubernetes Indexed Job that splits one campaign over four pods. The last to end files for all.
#
# It needs an image from the Containerfile, a secret `agentuity` with the key AGENTUITY_API_KEY, and
# a ReadWriteMany claim `fuzz-host-records` whose file system has working locks.
#
# The Job's uid gives the seed and the folder, and the Job deletes itself when it has ended. So
# `kubectl apply -f indexed-job.yaml` starts a new campaign each time, and all add to one history.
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
  ttlSecondsAfterFinished: 0
  template:
    spec:
      restartPolicy: Never
      # On SIGTERM, fuzz-host deletes its sandboxes before it exits.
      terminationGracePeriodSeconds: 180
      # Lets the image's user write to the volume.
      securityContext: { fsGroup: 1000 }
      containers:
        - name: shard
          image: fuzz-host
          workingDir: /records
          command: [sh, -c]
          args:
            - |
              seed=`echo "$JOB_UID" | cksum | cut -d ' ' -f 1`
              # The indexes are 0 to 3, and shard 0/4 is another name for 4/4.
              fuzz-host campaign --seed "$seed" --shard "$JOB_COMPLETION_INDEX/4" \
                --out "$JOB_UID/shard-$JOB_COMPLETION_INDEX" &
              trap 'kill $!; wait; exit 143' TERM
              wait $!
              tested=$?
              # Of those that find all four ended, only one can make the folder.
              [ `ls "$JOB_UID"/shard-*/report.json | wc -l` = 4 ] && mkdir "$JOB_UID/merged" || exit $tested
              fuzz-host file "$JOB_UID"/shard-* || exit
              fuzz-host report --out "$JOB_UID/merged" "$JOB_UID"/shard-*
          env:
            - name: JOB_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
            - { name: FUZZ_HOST_DRIVER, value: api }
            - { name: FUZZ_HOST_RUNS, value: "400" }
            - { name: FUZZ_HOST_JOBS, value: "8" }
            - { name: FUZZ_HOST_STATE_DIR, value: /records/state }
          envFrom:
            - secretRef: { name: agentuity }
          volumeMounts:
            - { name: records, mountPath: /records }
      volumes:
        - name: records
          persistentVolumeClaim: { claimName: fuzz-host-records }

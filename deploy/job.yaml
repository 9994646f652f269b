# A campaign in eight shards. It needs an image built from the Dockerfile beside it, and a
# ReadWriteMany claim named regproof. A pod that is replaced resumes its shard.
# Afterwards, `regproof report /campaigns` merges them.
apiVersion: batch/v1
kind: Job
metadata:
  name: regproof
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  backoffLimitPerIndex: 3
  podFailurePolicy:
    rules:
      # These statuses are answers, and a second try would give the same.
      - action: FailIndex
        onExitCodes:
          containerName: regproof
          operator: In
          values: [1, 2, 3]
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: regproof
          image: regproof:latest
          command: [sh, -c]
          # A shard that is told to stop ends in good order, but it is not finished: 143 has it resumed.
          args:
            - |
              regproof run --time 8h --jobs 4 --shard "$JOB_COMPLETION_INDEX/8" --out "/campaigns/$JOB_COMPLETION_INDEX" &
              trap 'kill $!; wait; exit 143' TERM
              wait $!
          resources:
            requests: { cpu: "4", memory: 10Gi }
          volumeMounts:
            - { name: campaigns, mountPath: /campaigns }
      volumes:
        - name: campaigns
          persistentVolumeClaim: { claimName: regproof }

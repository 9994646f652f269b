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
      # An eviction or a preemption is no failure of the shard, and must not use up its retries.
      # The first rule that matches decides, so this one comes first.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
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
          # Every pod must run one build, or a replaced pod refuses to resume its shard. So never
          # push this tag twice, or give the digest that your registry reports: NAME@sha256:DIGEST.
          image: regproof:0.1.0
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

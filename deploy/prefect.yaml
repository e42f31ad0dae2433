# The nightly benchmark on a Prefect work pool, from the installed package. See docs/cluster.md.
name: pose-core

# Nothing is fetched. Prefect puts the working directory first on the import path, so it is pinned
# to one that holds no flows.py.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $POSE_CORE_RUNS }}"

deployments:
  - name: nightly
    entrypoint: flows.schedule.scheduled_benchmark
    work_pool:
      name: pose-core
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
    parameters:
      job:
        dataset: parse
        out: .
        scheduler: "{{ $POSE_CORE_SCHEDULER }}"
      baseline: null # a run folder; a run that falls more than max_drop points under it fails
      max_drop: 1.0

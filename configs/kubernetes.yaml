# python run.py --pipeline summarize --config kubernetes --stack STACK --data s3://BUCKET/DATA \
#     --set settings.docker.parent_image=IMAGE
#
# IMAGE has this release of gistline installed. docs/scale.md sets up the stack and the image.
settings:
  docker:
    skip_build: true
    allow_download_from_artifact_store: false
  resources: {cpu_count: 1, memory: 2GiB}
  orchestrator:
    ttl_seconds_after_finished: 86400
    orchestrator_pod_settings:  # it imports the steps to work out their cache keys
      resources: {requests: {memory: 1Gi}}
steps:
  label_rows:  # only with --teacher, whose answers the judge reads
    settings:
      resources: {gpu_count: 1, cpu_count: 2, memory: 8GiB}
  train_model:
    settings:
      resources: {gpu_count: 1, cpu_count: 4, memory: 16GiB}
  evaluate_model:
    settings:
      resources: {gpu_count: 1, cpu_count: 2, memory: 8GiB}
  evaluate_lead:  # it runs the judge too
    settings:
      resources: {gpu_count: 1, cpu_count: 2, memory: 8GiB}
  predict_file:
    settings:
      resources: {gpu_count: 1, cpu_count: 2, memory: 8GiB}

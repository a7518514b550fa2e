# python run.py --pipeline summarize --config large_t5 --data PATH
#
# T5-large, with a GPU for the two steps that need one.
parameters:
  model:
    name: large
  train:
    num_train_epochs: 3
    learning_rate: 1.0e-4
    per_device_train_batch_size: 4
    gradient_accumulation_steps: 4
    dataloader_num_workers: 2
    max_grad_norm: 0.5
    logging_steps: 10
    save_steps: 500
    save_total_limit: 2
steps:
  train_model:
    settings:
      resources: {gpu_count: 1}
  evaluate_model:
    settings:
      resources: {gpu_count: 1}

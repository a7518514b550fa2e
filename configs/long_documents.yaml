# python run.py --pipeline summarize --config long_documents --data PATH
#
# For JSON Lines with `src` and `tgt`, which are found by name. To train from scratch,
# add --set model.random_init=true.
parameters:
  model:
    name: google/t5-v1_1-base
    max_source_length: 1024
    max_target_length: 256
  train:
    max_steps: 50000
    warmup_steps: 5000
    lr_scheduler_type: polynomial
    learning_rate: 3.0e-4
    per_device_train_batch_size: 4
    gradient_accumulation_steps: 4
    label_smoothing_factor: 0.1
    max_grad_norm: 0.1
    eval_strategy: steps
    eval_steps: 5000
    seed: 1234
  generate:
    max_source_length: 4096  # T5's positions are relative, so it can read more than it was trained on
    long_inputs: truncate
    max_new_tokens: 256
  score:
    metrics: [rouge1, rouge2, rouge3, rouge4, rougeL]

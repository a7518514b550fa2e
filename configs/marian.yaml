# python run.py --pipeline translate --config marian --data PATH --set data.source=en --set data.target=de
#
# For another pair of languages, add --model Helsinki-NLP/opus-mt-XX-YY.
parameters:
  model:
    name: Helsinki-NLP/opus-mt-en-de
  train:
    optim: adamw
    learning_rate: 2.0e-5
    weight_decay: 0.01
    per_device_train_batch_size: 16
    eval_strategy: epoch  # each validation also saves a checkpoint
    save_total_limit: 3
  generate:
    num_beams: 4

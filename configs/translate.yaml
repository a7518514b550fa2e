# python run.py --pipeline translate --data PATH --set data.source=en --set data.target=de
parameters:
  task: translate
  model:
    max_source_length: 256
    max_target_length: 256
  train:  # a model that translates already is easily disturbed, and sentences are short
    num_train_epochs: 3
    learning_rate: 3.0e-4
    per_device_train_batch_size: 32
  score:
    metrics: [bleu, chrf]
  gate:
    metric: bleu

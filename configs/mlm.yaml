# python run.py --pipeline mlm --data PATH
parameters:
  task: mlm
  model:
    name: distilbert/distilbert-base-uncased
    max_source_length: 128
    max_target_length: 128  # unused, since these rows have no targets to measure
  train:
    num_train_epochs: 3
    learning_rate: 5.0e-5
  score:
    metrics: [perplexity, accuracy]
  gate:
    metric: perplexity

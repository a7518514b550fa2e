# python run.py --pipeline mlm --data PATH
parameters:
  task: mlm
  model:
    name: distilbert/distilbert-base-uncased
    max_source_length: 128
  train:
    learning_rate: 5.0e-5
  score:
    metrics: [perplexity, accuracy]
  gate:
    metric: perplexity

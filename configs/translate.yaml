# python run.py --pipeline translate --data PATH --set data.source=en --set data.target=de
parameters:
  task: translate
  model:
    max_source_length: 256
    max_target_length: 256
    keep_line_breaks: true
    all_references: true
  train:  # a model that translates already is easily disturbed, and sentences are short
    learning_rate: 3.0e-4
    per_device_train_batch_size: 32
  generate:
    max_new_tokens: 256
    long_inputs: chunk
    by_sentence: true
  search:
    decoding: true
  score:
    metrics: [bleu, chrf]
  gate:
    metric: bleu

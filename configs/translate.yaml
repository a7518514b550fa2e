# python run.py --pipeline translate --data PATH --set data.source=en --set data.target=de
parameters:
  task: translate
  model:
    max_source_length: 256
    max_target_length: 256
  generate:
    max_new_tokens: 256
  score:
    metrics: [bleu, chrf]
  gate:
    metric: bleu

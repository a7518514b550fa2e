# python run.py --pipeline summarize --config lora --model large --data PATH
#
# Trains small adapters instead of every weight, and merges them into an ordinary model.
parameters:
  train:
    learning_rate: 1.0e-3
    lora:
      r: 16
      alpha: 32
      dropout: 0.05

# python run.py --pipeline summarize --data PATH
#
# What `summarize` does when no model is named. For another model with these settings, add --config flan_t5 --model NAME.
parameters:
  minutes: auto
  model:
    name: google/flan-t5-large
    smaller: google/flan-t5-base
  train:
    learning_rate: 1.0e-3
    per_device_train_batch_size: 4
    lora:
      r: 16
  generate:
    num_beams: 4
    prefer_supported: true
  search:
    decoding: false  # the beams won wherever they were tried, and trying others would take the time for training

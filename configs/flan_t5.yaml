# python run.py --pipeline summarize --data PATH
#
# What `summarize` does when no model is named. --config flan_t5 --model NAME gives another model these settings.
parameters:
  minutes: auto
  model:
    name: google/flan-t5-large
  train:
    learning_rate: 1.0e-3
    per_device_train_batch_size: 4
    lora:
      r: 16
  generate:
    num_beams: 4
    prefer_supported: true
  search:
    decoding: false  # trying other decodings would take the time that training needs

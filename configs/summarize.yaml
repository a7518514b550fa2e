# python run.py --pipeline summarize --data PATH
#
# What is not said here has its default from gistline_core/config; docs/configuration.md lists every key.
parameters:
  task: summarize
  model:
    keep_line_breaks: true
    all_references: true
    max_source_length: null  # as the rows need
    max_target_length: null
  train:
    num_train_epochs: null
  generate:
    stop_loops: true
    long_inputs: chunk
  search:
    decoding: true
  score:
    judge: google/flan-t5-base
    judge_rows: 40

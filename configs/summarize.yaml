# python run.py --pipeline summarize --data PATH
#
# What is not said here has its default from gistline_core/config; docs/configuration.md lists every key.
parameters:
  task: summarize
  generate:
    no_repeat_ngram_size: 3
    long_inputs: chunk

# python run.py --pipeline summarize --data PATH
#
# Its defaults are those of the classes in gistline_core/config; docs/configuration.md lists every key.
parameters:
  task: summarize

# python run.py --pipeline summarize --config rerank --data PATH
#
# A second judge reads each summary, and tries up to eight other candidates for one that it doubts.
# The model then needs the judge wherever it runs, and answers more slowly.
parameters:
  generate:
    rerank: 8

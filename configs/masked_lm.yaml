# python run.py --pipeline mlm --config masked_lm --data PATH
#
# BERT on long texts. With no network, add --set model.local_files_only=true.
# To go on from a certain checkpoint, add --set train.resume_from_checkpoint=FOLDER.
parameters:
  model:
    name: google-bert/bert-base-uncased
    max_source_length: 512  # a longer text becomes several blocks
  train:
    mlm_probability: 0.15
    gradient_checkpointing: true
    eval_strategy: steps
    eval_steps: 500

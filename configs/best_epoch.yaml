# python run.py --pipeline summarize --config best_epoch --data PATH
#
# Trains until ROUGE-L on the validation rows stops rising, and keeps the best epoch.
parameters:
  train:
    num_train_epochs: 10
    weight_decay: 0.01
    eval_strategy: epoch
    metric_for_best_model: rougeL
    load_best_model_at_end: true
    early_stopping_patience: 2
    precision: auto  # bf16 on a GPU that has it

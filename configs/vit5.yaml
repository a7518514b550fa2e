# python run.py --pipeline translate --config vit5 --data PATH --set data.source=en --set data.target=vi
#
# Adafactor on its own schedule. Files named dev.* are taken as the validation split.
parameters:
  model:
    name: VietAI/vit5-base
  train:
    optim: adafactor
    learning_rate: null  # relative steps, scaled by each parameter's size
    adafactor_warmup_init: true
    per_device_train_batch_size: 16
    eval_strategy: steps
    eval_steps: 1000
    save_steps: 1000

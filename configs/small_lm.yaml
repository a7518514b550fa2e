# python run.py --pipeline summarize --config small_lm --data PATH
#
# A small instruction-tuned language model, with LoRA. For another one, add --model.
parameters:
  model:
    name: HuggingFaceTB/SmolLM2-135M-Instruct
  train:
    learning_rate: 5.0e-4
    per_device_train_batch_size: 1  # on a CPU, padding costs more than batches gain
    gradient_accumulation_steps: 8
    lora:
      r: 16

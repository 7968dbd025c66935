# wandb sweep experiments/sweep.yaml, then wandb agent SWEEP_ID.
# The winner is picked by FID. Never use a pixel distance: blur and collapse lower it.
project: lightning-wgants
method: bayes
metric: {name: quality/fid, goal: minimize}
command:
  - ${env}
  - wgants
  - fit
  - --config=digits/wgan_ts
  - --trainer.logger=WandbLogger
  - ${args}
parameters:
  model.learning_rate: {distribution: log_uniform_values, min: 0.0005, max: 0.008}
  model.penalty_target: {distribution: log_uniform_values, min: 0.02, max: 0.3}
  model.cost: {values: [l1, l2]}
  data.batch_size: {values: [32, 64, 128]}

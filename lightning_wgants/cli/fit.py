"""usage: wgants fit [--config RECIPE] [OPTIONS]

Train a GAN, or resume a run. With no options it trains on built-in digits.

  wgants fit --config folder/wgan_ts --data.path photos      a folder or a zip
  wgants fit --config table/wgan_ts --data.path people.csv   CSV or Parquet
  wgants fit --config array/wgan_ts --data.path set.npz      arrays
  wgants fit --ckpt_path runs/RUN/last.ckpt                  resume

  --config NAME                    a recipe (`wgants recipes`) or a YAML file
  --trainer.max_time 00:00:10:00   a budget, in days:hours:minutes:seconds
  --trainer.max_steps 8000         or in steps; the first to run out counts
  --trainer.devices 2              GPUs (default 1)
  --trainer.logger WandbLogger     log to W&B too
  --data.image_size 128            of photos, up to 512 (default 64)
  --data.batch_size 32             on each device
  --model.conditional true         generate by class
  --model.mirror true              train on mirror images too
  --model.backbone none            look at pixels, and download no features
  --model.init_from CKPT           fine-tune another run
  --seed_everything 1              default 0

--help_all lists every option. `--model.help WGANTS` explains a method's own."""

from lightning_wgants.tasks.fitting import fit_with_flags

_HELP = {"-h", "--help"}


def main(arguments: list[str]) -> None:
    if _HELP.intersection(arguments):
        print(__doc__)
        return
    run = fit_with_flags(["--help" if word == "--help_all" else word for word in arguments])
    from lightning_wgants.engine.internals import attached_trainer  # imports Lightning, which --help does not need

    trainer = attached_trainer(run.module)  # None in the parent process of ddp_spawn
    if trainer is None or trainer.is_global_zero:
        for label, name in (("Checkpoint", "last.ckpt"), ("Curves", "curves.png"), ("Pictures", "pictures")):
            if (run.folder / name).exists():
                print(f"{label + ':':<12}{run.folder / name}")

"""Two real processes over gloo."""

import sys
from contextlib import chdir
from pathlib import Path

import pytest
import torch
from helpers import METHODS, WGANTS_COMMAND, assert_same_state, free_port, launched, only, read, run

pytestmark = pytest.mark.xdist_group("ranks")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """One rank alone, then each of two."""
    with chdir(tmp_path_factory.mktemp("ranks")):
        for ranks in (1, 2):
            run(sys.executable, Path(__file__).with_name("two_ranks.py"), ranks, fork=True)
        return [read(f"{name}.pt") for name in ("0-of-1", "0-of-2", "1-of-2")]


@pytest.mark.parametrize("name", [*METHODS, *(f"{name} by class" for name in METHODS)])
def test_two_ranks_equal_one_with_twice_the_batch(results, name):
    alone, first, second = (result[name] for result in results)
    assert_same_state(alone["state"], first["state"], tolerance=1e-6)
    for whole, a, b in zip(alone["batch"], first["batch"], second["batch"], strict=True):
        assert not torch.allclose(a, b)
        torch.testing.assert_close(torch.cat([a, b]), whole, atol=1e-6, rtol=0)


@pytest.mark.parametrize("name", [*(f"{name} with BatchNorm" for name in METHODS), "per rank"])
def test_weights_and_buffers_agree_across_ranks(results, name):
    assert_same_state(results[1][name]["state"], results[2][name]["state"])


@pytest.mark.parametrize("name", METHODS)
def test_two_ranks_resume_exactly(results, name):
    for result in results[1:]:
        assert_same_state(result[f"{name} with BatchNorm"]["state"], result[f"{name} resumed"]["state"])


def test_scores_do_not_depend_on_the_number_of_ranks(results):
    alone, together = (x["WGANTS by class"]["logged"] | x["WGANTS"]["logged"] for x in results[:2])
    assert {"quality/fid", "class_fid/7", "held_out/wasserstein", "distance/exact"} <= set(alone)
    for key in set(alone) - {"quality/extractor"}:
        assert together[key] == pytest.approx(alone[key], rel=1e-3, abs=1e-5), key
    assert results[1]["tested"] == pytest.approx(results[0]["tested"], rel=1e-3)
    assert results[0]["tested"]["held_out/wasserstein_samples"] == 10
    assert results[1]["metric"] == results[2]["metric"] == pytest.approx(results[0]["metric"])


def test_only_the_stepped_network_is_communicated(results):
    sent, (critic, generator) = results[1]["sent"]
    assert [size for size in sent if size > 10] == [critic + 1, generator + 1] * 4


def test_a_step_has_a_wait_and_a_message_for_each_network_and_one_gathering(results):
    assert results[1]["traffic"] == {"global": (2, 3), "classes": (2, 3), "clouds": (2, 3), "per_rank": (2, 2)}


def test_dtypes_that_gloo_cannot_send_are_gathered():
    run(sys.executable, Path(__file__).with_name("two_rank_dtypes.py"))


def test_two_nodes_under_torchrun_write_one_folder():
    def node(rank):
        where = ["--nnodes=2", "--nproc-per-node=1", f"--node-rank={rank}", "--master-addr=127.0.0.1"]
        fit = ["fit", "--config=gaussians/wgan_ts", "--trainer.max_steps=4", "--trainer.num_nodes=2"]
        root = [
            f"--trainer.default_root_dir=node{rank}",
            "--trainer.accelerator=cpu",
            "--trainer.strategy=ddp",
        ]
        return launched(sys.executable, "-m", "torch.distributed.run", *where, port, *WGANTS_COMMAND[1:], *fit, *root)

    port = f"--master-port={free_port()}"
    with node(0) as first, node(1) as second:
        assert (first.wait(200), second.wait(60)) == (0, 0)
    assert read(only("node0/*/last.ckpt"))["global_step"] == 4
    assert "on 2 × cpu" in first.log.read_text()
    assert not Path("node1").exists()


def test_spawned_ranks_hand_the_weights_back():
    Path("spawn.py").write_text(
        "from helpers import *\n"
        "from lightning_wgants.datamodules import GaussiansDataModule\n"
        "if __name__ == '__main__':\n"
        "    module = method('WGANTS')\n"
        "    trainer = quiet_trainer(max_steps=2, devices=2, strategy='ddp_spawn', enable_checkpointing=True)\n"
        "    trainer.fit(module, datamodule=GaussiansDataModule())\n"
        "    assert_same_state(module.state_dict(), read(only('*/last.ckpt'))['state_dict'])\n"
        "    assert module.critic_updates == 2 and module.split_record\n"
    )
    run(sys.executable, "spawn.py", fork=True)

"""Settle the training and the held-out data of a run, so that it is never scored on what it trained on."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lightning_wgants.checkpoints.migration import BY_POSITION
from lightning_wgants.datamodules.fingerprint import Fingerprint
from lightning_wgants.datamodules.proof import HeldOutProof, find_block
from lightning_wgants.datamodules.samples import Samples
from lightning_wgants.datamodules.split import MAX_HELD_OUT, MIN_HELD_OUT, Split, among
from lightning_wgants.errors import InputError
from lightning_wgants.files import digest

_LATER_PAGE = re.compile(r"\.tiff?#\d+$", re.IGNORECASE)
_NOTHING = Split(0, [], [], by_content=True)
_MIN_PROVEN_FRACTION = 0.5
"""If less of the held-out data is left unchanged, the remainder may not represent it."""


class Sides(NamedTuple):
    train: Samples
    held_out: Samples
    record: dict[str, Any]
    """What a checkpoint keeps: the `Split`, the `Fingerprint` and any `HeldOutProof`."""
    change: str | None
    """How the data differs from what was on record."""


def settle(
    train: Samples,
    held_out: Samples,
    record: dict[str, Any] | None,
    every_class: bool = False,
    is_same_run: bool = False,
) -> Sides:
    """Apply a checkpoint's `record` to the two sides that a DataModule has read.

    With `every_class`, one that is so small that all of it would be held out trains instead.
    `is_same_run` is true if the checkpoint's run is resumed or scored, and false if a new run starts from it.
    """
    divided = train.divided and held_out.divided and train.source is held_out.source
    whole = replace(train, members=np.concatenate([train.members, held_out.members]))
    fingerprint, earlier, change = Fingerprint.of([train, held_out]), None, None
    can_prove = divided and not whole.source.holds_images
    proof = HeldOutProof(**record["proof"]) if record and "proof" in record else HeldOutProof([])
    requires_proof = proof.is_required or proof.block is not None
    block = proof.block
    if record and BY_POSITION not in record:
        before = Fingerprint(**record["fingerprint"])
        is_comparable = len(fingerprint.counts) == len(before.counts)
        now = fingerprint if is_comparable else Fingerprint.of([train, held_out], len(before.counts))
        earlier = Split(**record["split"])
        change = before.change_to(now)
        block = block or [sum(before.counts), before.checksum]
        if before.is_resaved_as(now):
            earlier = _NOTHING
            change = "it looks like the same data saved another way, so the samples trained on cannot be recognised"
        elif change and can_prove:
            requires_proof |= _may_contain_edited_rows(before, now, whole, is_same_run)
    elif record and divided:
        earlier, change = _format_1(whole, record[BY_POSITION])
    by_content = earlier.by_content if earlier else divided

    if earlier and requires_proof:
        if divided and (proven := _prove_held_out(whole, earlier, proof, block)):
            proven_keys, remaining_proof = proven
            # The split stays as it was, since its exceptions would list the keys of the unproven rows.
            record = {"split": vars(earlier), "fingerprint": vars(fingerprint), "proof": vars(remaining_proof)}
            return Sides(*whole.divide(among(whole.content_keys, proven_keys), by_content), record, change)
        earlier = _NOTHING
        change = f"{change or 'its rows have moved'}, and edited training rows cannot be told from new ones"
    if earlier and divided:
        keys = whole.content_keys
        train, held_out = whole.divide(
            earlier.holds_out_of_other(keys) if change else earlier.holds_out(keys), by_content
        )
    elif not divided:  # the data has a split of its own, whose training side stays whole
        unseen = ~among(held_out.content_keys, train.content_keys)
        if unseen.any() or change:  # a `read` that gives training data alone as its second side means to
            unseen &= earlier.holds_out(held_out.content_keys) if earlier else True
            held_out = replace(held_out, members=held_out.members[unseen])
    if every_class and divided and train.labels is not None and held_out.labels is not None:
        stranded = held_out.content_keys[~np.isin(held_out.labels, train.labels)]
        keys = whole.content_keys
        train, held_out = whole.divide(among(keys, held_out.content_keys) & ~among(keys, stranded), by_content)
    if not len(train):
        raise InputError("No sample is left to train on: all are ones that this run holds out.")
    split = Split.of(train.content_keys, held_out.content_keys, by_content, earlier)
    record = {"split": vars(split), "fingerprint": vars(fingerprint)}
    if can_prove:
        record["proof"] = vars(HeldOutProof.from_keys(held_out.content_keys))
    return Sides(train, held_out, record, change)


def resized(train: Samples, held_out: Samples, record: dict[str, Any], keys: np.ndarray | None) -> dict[str, Any]:
    """A record for pictures that a run saw at another size, where their source had those `keys`.

    Without the keys nothing can be recognised, and only a split that comes with the data holds.
    """
    if not train.divided:
        return settle(train, held_out, None).record
    whole = replace(train, members=np.concatenate([train.members, held_out.members]))
    unseen = np.zeros(len(whole), bool) if keys is None else Split(**record["split"]).holds_out(keys[whole.members])
    unseen &= ~among(whole.content_keys, whole.content_keys[~unseen]) & (not unseen.all())
    split = Split(0, [], np.unique(whole.content_keys[unseen]).tolist(), by_content=True)
    return {"split": vars(split), "fingerprint": vars(Fingerprint.of([train, held_out]))}


def _prove_held_out(
    whole: Samples, split: Split, proof: HeldOutProof, block: list[int] | None
) -> tuple[np.ndarray, HeldOutProof] | None:
    """Return the keys that the run certainly held out and the proof to store, or None if too few are left.

    `block` is the row count and the checksum of the run's table. Rows outside it may be edited copies of its rows.
    """
    block_keys = find_block(_get_keys_in_file_order(whole), *block) if block else None
    keys = whole.content_keys if block_keys is None else block_keys
    candidate_keys = keys[split.holds_out(keys)]
    if block_keys is not None and not proof.is_required:
        return candidate_keys, replace(HeldOutProof.from_keys(candidate_keys), block=block)
    proven_keys, remaining_proof = proof.verify(candidate_keys)
    if len(remaining_proof.digests) < max(_MIN_PROVEN_FRACTION * len(proof.digests), 1):
        return None
    return proven_keys, replace(remaining_proof, block=None if block_keys is None else block)


def _get_keys_in_file_order(whole: Samples) -> np.ndarray:
    return whole.source.content_keys[np.sort(whole.members)]


def _may_contain_edited_rows(before: Fingerprint, now: Fingerprint, whole: Samples, is_same_run: bool) -> bool:
    """Whether changed data may contain rows that were trained on under another content key.

    A run's own table always may. Other data may if rows were both added and removed while some feature kept its
    values, apart from rounding or a change of unit.
    """
    if whole.source.is_table and is_same_run:
        return True
    if find_block(_get_keys_in_file_order(whole), sum(before.counts), before.checksum) is not None:
        return False
    return all(before.count_added_and_removed(now)) and before.shares_a_feature_with(now)


def _format_1(whole: Samples, units: dict[str, list[float]] | None) -> tuple[Split, str | None]:
    held = _by_position(whole)
    if not _has_mean(whole, ~held, units):
        return _NOTHING, "its rows have moved or changed, and a checkpoint of format 1 cannot tell which it trained on"
    return Split.of(whole.content_keys[~held], whole.content_keys[held], by_content=False), None


def _by_position(whole: Samples) -> np.ndarray:
    """The held-out mask of format 1: the tenth with the lowest lots, which came from names or row numbers."""
    names = whole.source.names
    if names:  # it read only the first page of a TIFF
        lots = np.array(["never" if _LATER_PAGE.search(name) else digest(name) for name in names])[whole.members]
        total = int((lots != "never").sum())
    else:
        lots, total = np.random.default_rng(0).random(len(whole.source.data))[whole.members], len(whole)
    count = min(max(total // 10, MIN_HELD_OUT), MAX_HELD_OUT) if total >= 2 * MIN_HELD_OUT else 0
    return lots.argsort().argsort() < count


def _has_mean(whole: Samples, trained: np.ndarray, units: dict[str, list[float]] | None) -> bool:
    """The mean of its training rows is all that format 1 knew of the data."""
    if units is None or len(units["mean"]) != np.prod(whole.source.sample_shape):
        return True
    members = np.sort(whole.members[trained])
    offsets = sum((part.reshape(len(part), -1) - units["mean"]).sum(0) for part in whole.source.parts(members))
    return bool((np.abs(offsets / len(members)) <= 1e-9 * np.add(units["scale"], np.abs(units["mean"]) * 1e-5)).all())

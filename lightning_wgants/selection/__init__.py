"""Choose the subset of a pool that is closest to it in W₁. Imports only `ot`.

Each file calls those after it:

- `subset`: `select` itself. It checks and scales the input, and certifies the answer.
- `restarts`: spends the effort, on one start after another and on working sets of a large pool.
- `start_medoids`, `start_cells`: the starts.
- `local_search`: improves one start, trying `swap_proposals` and judging them by `equal_shares`.
- `lower_bound`: what no choice can beat, from the candidates' `gains`.
- `cost_table`: the costs that all of these read.
"""

from lightning_wgants.selection.subset import Selection, select

__all__ = ["Selection", "select"]

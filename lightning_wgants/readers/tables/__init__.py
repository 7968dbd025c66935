"""Tables in text files, Parquet files and data frames.

    dialect, header → text ─┐           ┌→ features: the numeric columns, as a matrix
                            ├→ Cells ───┤
    frames ─────────────────┘           └→ kinds: every column, with its Field

These modules import pandas, which is slow, so this one imports none of them.
"""

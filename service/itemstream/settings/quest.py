"""The parameters of the Quest model. The letters are those in names such as T10.I4.D100k."""

from typing import Self

from pydantic import Field, model_validator

from itemstream.settings.base import SettingsGroup


class QuestSettings(SettingsGroup):
    """Quest model."""

    transactions: int = Field(100_000, ge=0, description="How many transactions to write (D).")
    items: int = Field(1_000, ge=1, le=10_000_000, description="How many items there are (N).")
    mean_length: float = Field(
        10, ge=1, le=10_000, description="The mean number of items in a transaction (T)."
    )
    max_length: int | None = Field(None, ge=1, description="The most items in a transaction (MT).")
    patterns: int = Field(
        2_000, ge=1, le=100_000, description="How many patterns transactions are made from (L)."
    )
    mean_pattern_length: float = Field(
        4, ge=1, le=100, description="The mean number of items in a pattern (I)."
    )
    max_pattern_length: int | None = Field(
        None, ge=1, description="The most items in a pattern (MI)."
    )
    correlation: float = Field(
        0.5, ge=0, le=1, description="The mean share of a pattern that comes from the one before."
    )
    corruption: float = Field(
        0,
        ge=0,
        lt=1,
        description="The mean chance that a pattern, when used, loses an item, and then another. "
        "IBM's generator has 0.5.",
    )
    seed: int = Field(0, ge=0, description="The same seed gives the same transactions.")

    @model_validator(mode="after")
    def _check_means(self) -> Self:
        for mean, most in [
            ("mean_length", "max_length"),
            ("mean_length", "items"),
            ("mean_pattern_length", "max_pattern_length"),
            ("mean_pattern_length", "items"),
        ]:
            if getattr(self, mean) > (getattr(self, most) or float("inf")):
                raise ValueError(
                    f"--{mean} ({getattr(self, mean):g}) is above --{most} "
                    f"({getattr(self, most)}). Lower the one or raise the other.".replace("_", "-")
                )
        return self

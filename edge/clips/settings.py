"""The frame log's part of site.yaml."""

from pathlib import Path

from pydantic import Field

from edge.section import LocalPath, Section


class FrameLogSettings(Section):
    """`clips_per_hour` limits a sensor's uncertain and count-change clips. A rate of 0 logs none."""

    folder: LocalPath = Field(Path("log"), validate_default=True)
    budget_mb: float = Field(2000, gt=0)
    keep_days: float = Field(14, gt=0)
    uncertain_below: float = Field(0.6, ge=0, le=1)
    clips_per_hour: float = Field(12, ge=0)
    samples_per_hour: float = Field(4, ge=0)

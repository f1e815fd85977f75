"""Explanations. They are evidence for a reader and never decide a rule."""

from auditor.record.base import Part


class GradCamMetrics(Part):
    m1: float | None
    m2: float | None
    m3: float | None


class TcavMetrics(Part):
    m4: float | None
    scores: dict[str, dict[str, float]]


class Explanation(Part):
    gradcam: GradCamMetrics | None
    tcav: TcavMetrics | None

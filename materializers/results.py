"""The materializers of a run's results: evaluations, comparisons, reports and config files."""

from typing import Any, ClassVar

from zenml.enums import ArtifactType, VisualizationType
from zenml.metadata.metadata_types import MetadataType

from gistline_core.promotion.comparison import Comparison
from gistline_core.registry.version import REPORT_FILE
from gistline_core.report.pages import Report
from gistline_core.report.recipe import CONFIG_FILE, ConfigFile
from gistline_core.scoring.evaluation import SUMMARY_FILE, Evaluation
from materializers.base import FilesMaterializer


class EvaluationMaterializer(FilesMaterializer):
    """Stores an evaluation's folder, and shows its scores in the dashboard."""

    ASSOCIATED_TYPES: ClassVar[tuple[type[Any], ...]] = (Evaluation,)
    ASSOCIATED_ARTIFACT_TYPE = ArtifactType.STATISTICS
    STORED_AS = "evaluation"

    def extract_metadata(self, data: Evaluation) -> dict[str, MetadataType]:
        return {name: round(value, 2) for name, value in data.summary.values.items()}

    def save_visualizations(self, data: Evaluation) -> dict[str, VisualizationType]:
        return {f"{self.location(self.uri)}/{SUMMARY_FILE}": VisualizationType.JSON}


class ComparisonMaterializer(EvaluationMaterializer):
    """Stores a comparison's folder in the same way as an evaluation's."""

    ASSOCIATED_TYPES = (Comparison,)


class ReportMaterializer(FilesMaterializer):
    """Stores the report's HTML page, which the dashboard shows."""

    ASSOCIATED_TYPES = (Report,)
    ASSOCIATED_ARTIFACT_TYPE = ArtifactType.DATA_ANALYSIS
    STORED_AS = REPORT_FILE

    def save_visualizations(self, data: Report) -> dict[str, VisualizationType]:
        return {self.location(self.uri): VisualizationType.HTML}


class ConfigMaterializer(FilesMaterializer):
    """Stores a config file, such as the one with a search's best settings."""

    ASSOCIATED_TYPES = (ConfigFile,)
    ASSOCIATED_ARTIFACT_TYPE = ArtifactType.DATA
    STORED_AS = CONFIG_FILE

"""How each artifact is stored, hashed and shown. ZenML records these import paths, so they must not move."""

from materializers.data import RowsMaterializer, SplitsMaterializer, SpoolMaterializer, TokenizedMaterializer
from materializers.model import ModelMaterializer
from materializers.records import RecordMaterializer
from materializers.results import ComparisonMaterializer, ConfigMaterializer, EvaluationMaterializer, ReportMaterializer

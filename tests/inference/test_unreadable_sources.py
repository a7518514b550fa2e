"""Training is refused for sources to which the trained model would give no output."""

import pytest
import tiny

from gistline_core.config import DataSettings
from gistline_core.data.loading import load_splits
from gistline_core.errors import InputError
from gistline_core.inference.manifest import Manifest
from gistline_core.tasks import TASKS
from gistline_core.tasks.tokenization import tokenize

CHINESE = "请今天给我寄一盏红色的台灯谢谢"


@pytest.fixture
def token_profile(tiny_model, tmp_path_factory):
    """Tokenizes 60 rows, of which some are in Chinese, and gives the profile."""

    def make(unreadable, max_unknown_share):
        data = tiny.write_orders(tmp_path_factory.mktemp("data"), validation=5, test=5)
        chinese = [{"text": CHINESE + chr(0x4E00 + number), "summary": "a lamp"} for number in range(unreadable)]
        tiny.write_rows(data / "train.jsonl", [*chinese, *tiny.order_rows(50 - unreadable)])
        splits, _ = load_splits(DataSettings(path=str(data)), TASKS["summarize"].columns, tmp_path_factory.mktemp("a"))
        lengths = {"max_source_length": 200, "max_target_length": 16}
        manifest = Manifest(task="summarize", prefix="", base_model="tiny", base_revision="0", **lengths)
        return tokenize(splits, tiny_model(), manifest, tmp_path_factory.mktemp("b"), max_unknown_share)[1]

    return make


@pytest.mark.parametrize("max_unknown_share", [0, 1])
def test_no_setting_lets_many_through(token_profile, max_unknown_share):
    with pytest.raises(InputError, match="no output for 10 of 60 sources") as refusal:
        token_profile(10, max_unknown_share)
    assert "max_unknown_share" not in str(refusal.value)


def test_a_stray_one_is_counted(token_profile):
    with pytest.raises(InputError, match=r"(?s)raising model\.max_unknown_share.*still be no output for 1 of 60"):
        token_profile(1, 0)
    assert dict(token_profile(1, 1).facts())["No output"].startswith("1 of 60 sources")
